package model

// ClusterURL is where pods reach the scripted model, in every cluster of the demo and the tests.
const ClusterURL = "http://scripted-model.parley-demo.svc:8080"
