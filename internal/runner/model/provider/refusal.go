package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

// Servers word the refusal of an image or a PDF in too many ways to list, and many do not mention the file: Ollama says
// "invalid message format". So a refused request is sent again without some of its files, and the first answer shows
// which were at fault. If no answer comes, the files were not the cause, and nothing is remembered.
const (
	// maxSuspects is how many files are tried one at a time.
	maxSuspects = 8
	// maxVerdicts bounds what is remembered about files. Forgetting costs a few refused requests.
	maxVerdicts = 4096
)

// fileKey is one file of one message, so that a file that is attached again is tried again.
type fileKey struct {
	seq    int64
	digest string
}

// sentFile is an image or a PDF of a request.
type sentFile struct {
	fileKey
	name   string
	pdf    bool
	tokens int64
	// inline is how many bytes of a relayed request's JSON are this file.
	inline int64
}

// fileSearch looks for the files that a server refuses.
type fileSearch struct {
	// files are those of the request, oldest first.
	files []sentFile
	// accepted has the server's earlier verdicts on them.
	accepted map[fileKey]bool
	// cause is the first refusal. It is nil until the search begins.
	cause *Error
	// leftOut is what the request now goes without, and guesses is what to try next.
	leftOut []sentFile
	guesses [][]sentFile
}

func (k *knowledge) searchAmong(files []sentFile) fileSearch {
	search := fileSearch{files: files, accepted: map[fileKey]bool{}}
	for _, file := range files {
		if accepted, known := k.accepted[file.fileKey]; known {
			search.accepted[file.fileKey] = accepted
		}
	}
	return search
}

func (s *fileSearch) omits(key fileKey) bool {
	accepted, known := s.accepted[key]
	return known && !accepted || slices.ContainsFunc(s.leftOut, func(file sentFile) bool { return file.fileKey == key })
}

// sentFiles returns the files that the request now carries.
func (s *fileSearch) sentFiles() []sentFile {
	return only(s.files, func(file sentFile) bool { return !s.omits(file.fileKey) })
}

func only(files []sentFile, keep func(sentFile) bool) []sentFile {
	return slices.DeleteFunc(slices.Clone(files), func(file sentFile) bool { return !keep(file) })
}

// adaptFiles leaves out the next set of files, and reports whether there was one.
func (n *negotiation) adaptFiles(refusal *Error) bool {
	// A server that breaks on a file says no more than one that is down, so that has all of its attempts first.
	crashed := refusal.isCrash() && n.client.crashes+1 >= n.client.MaxAttempts
	switch {
	case refusal.mayRefuseFiles() && n.cause == nil:
		n.cause, n.guesses = refusal, n.guess(refusal)
	case crashed && n.cause == nil:
		n.cause, n.guesses = refusal, [][]sentFile{n.suspectsOfCrash(refusal)}
	case !refusal.mayRefuseFiles():
		return false
	}
	if len(n.guesses) == 0 || len(n.guesses[0]) == 0 {
		return false
	}
	n.leftOut, n.guesses = n.guesses[0], n.guesses[1:]
	// Whatever else was changed on the way may have been blamed in error.
	n.restart()
	return true
}

func (e *Error) isCrash() bool { return e.Class == Server || e.Class == Network }

// suspectsOfCrash spares the files that the server has taken before, unless it has failed in its own code.
func (s *fileSearch) suspectsOfCrash(crash *Error) []sentFile {
	return only(s.sentFiles(), func(file sentFile) bool {
		return crash.Status == http.StatusInternalServerError || !s.accepted[file.fileKey]
	})
}

func (e *Error) mayRefuseFiles() bool {
	if e.Class == Server {
		// llama.cpp refuses images with a 500.
		return e.wording.says("image", "pdf", "multimodal", "multi-modal")
	}
	return e.Class == BadRequest && e.wording != nil && !slices.Contains(e.codes, "model_not_found")
}

// guess returns the sets of files to go without, those that lose the least first. The wording only saves some of the tries.
func (s *fileSearch) guess(refusal *Error) (guesses [][]sentFile) {
	sent := s.sentFiles()
	add := func(files []sentFile) {
		if len(files) > 0 && !slices.ContainsFunc(guesses, func(tried []sentFile) bool { return slices.Equal(tried, files) }) {
			guesses = append(guesses, files)
		}
	}
	proven := only(sent, func(file sentFile) bool { return s.accepted[file.fileKey] })
	fresh := only(sent, func(file sentFile) bool { return !s.accepted[file.fileKey] })
	unsupported := refusal.wording.says("not support", "only supported by", "support image input", "not a multimodal", "unknown variant")
	if !unsupported {
		// A server that limits the number of files should lose the oldest, or the model would never see a new one.
		add(proven[:min(len(proven), len(fresh))])
	}
	if !unsupported && !refusal.wording.says("too many", "at most", "up to") {
		for i := len(fresh) - 1; i >= max(len(fresh)-maxSuspects, 0); i-- {
			add(fresh[i : i+1])
		}
	}
	add(only(sent, func(file sentFile) bool { return file.pdf }))
	for kept := len(sent) / 2; kept > 0 && !unsupported; kept /= 2 {
		add(sent[:len(sent)-kept])
	}
	add(only(sent, func(file sentFile) bool { return !file.pdf }))
	add(sent)
	return guesses
}

// keepVerdicts remembers which files the server has answered with, and warns of those that it has refused.
func (n *negotiation) keepVerdicts() {
	if len(n.files) == 0 {
		return
	}
	n.client.knowledge.update(func(k *knowledge) {
		if k.accepted == nil || len(k.accepted) > maxVerdicts {
			k.accepted = map[fileKey]bool{}
		}
		for _, file := range n.files {
			k.accepted[file.fileKey] = !n.omits(file.fileKey)
		}
	})
	var names []string
	for _, file := range slices.Backward(n.leftOut) {
		names = append(names, file.name)
	}
	if names != nil {
		n.warn("Provider %q refused a request with %s, so the model got a description instead: %s",
			n.client.Name, clip.Ellipsis(strings.Join(slices.Compact(names), ", "), maxMessageBytes/4), n.cause.Message)
	}
}

// fileNames identifies the files that the request carries, in order.
func (s *fileSearch) fileNames() string {
	var names strings.Builder
	for _, file := range s.sentFiles() {
		fmt.Fprintln(&names, file.seq, file.digest)
	}
	return names.String()
}

// estimateInput returns the tokens of a request whose JSON has so many bytes. A file's tokens do not follow from its bytes.
func (s *fileSearch) estimateInput(bytes int64) int64 {
	var tokens int64
	for _, file := range s.sentFiles() {
		bytes, tokens = bytes-file.inline, tokens+file.tokens
	}
	return tokens + conversation.EstimateTokens(max(bytes, 0))
}
