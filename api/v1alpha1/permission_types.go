package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Permissions says which classes of tool run, and which wait for a person's decision.
// +kubebuilder:validation:Enum=ReadOnly;Ask;Edit;Full
type Permissions string

// The values of Permissions.
const (
	PermissionsReadOnly Permissions = "ReadOnly"
	PermissionsAsk      Permissions = "Ask"
	PermissionsEdit     Permissions = "Edit"
	PermissionsFull     Permissions = "Full"
)

// ToolName is the name under which a tool is offered to a model.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.]+$`
type ToolName = string

// ApprovalID is the random id of one tool call's wait for a decision.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.]+$`
type ApprovalID = string

// CommandPattern is the words of a command, separated by spaces. In a word, * stands for any text. A last word that is
// only * stands for any further words, or for none. The first word is the program's name, and has no *.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^[-A-Za-z0-9_./+@:\[]+( [^\x00-\x20\x7f\x22\x27\x60\\$;&|<>()]+)*$')`,message="must be a program's name and its arguments, such as 'git log *', with single spaces and no quotes, variables, redirections or operators"
type CommandPattern = string

// Tools sets rules for individual tools. None allows what permissions denies. An unknown tool name
// stalls the agent's sessions with ToolNotFound. The name caller stands for all the tools that a turn's
// caller runs, and caller__NAME for one of them.
type Tools struct {
	// allowed, unless it is empty, lists the only tools that are offered and run.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	Allowed []ToolName `json:"allowed,omitempty"`

	// disabled lists tools that are neither offered nor run, even if they are in allowed.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	Disabled []ToolName `json:"disabled,omitempty"`

	// alwaysAsk lists tools whose every call waits for a decision, where it would otherwise run.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	AlwaysAsk []ToolName `json:"alwaysAsk,omitempty"`

	// autoApprove lists commands that run without a decision where bash would wait for one. A command line runs unasked
	// only if every command in it matches, and the shell itself starts and writes nothing else. A pattern trusts the
	// flags that it lets through: "find *" allows find -delete.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	AutoApprove []CommandPattern `json:"autoApprove,omitempty"`

	// mcpServers offer more tools, which need the same permissions as the shell.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	MCPServers []MCPServer `json:"mcpServers,omitempty"`
}

// Decision is the answer to a tool call that waits.
// +kubebuilder:validation:Enum=Allow;Deny
type Decision string

// The values of Decision.
const (
	DecisionAllow Decision = "Allow"
	DecisionDeny  Decision = "Deny"
)

// Approval is a person's decision on one tool call.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a decision cannot be changed"
// +kubebuilder:validation:XValidation:rule="!self.?forSession.orValue(false) || self.decision == 'Allow'",message="forSession goes only with the decision Allow"
type Approval struct {
	// id is the id of an entry of status.pendingApprovals. A decision for any other id has no effect.
	// +required
	ID ApprovalID `json:"id"`

	// decision is Allow to run the call, or Deny to give the model an error instead.
	// +required
	Decision Decision `json:"decision"`

	// forSession also allows every later call of this agent, in this session, that has the same tool and the same input.
	// +optional
	ForSession bool `json:"forSession,omitempty"`

	// by is the user name of whoever adds the entry, as kubectl auth whoami shows it.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	By string `json:"by"`

	// reason is kept in the journal. The model is told the reason of a denial.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
}

// PendingApproval is a tool call that waits for a decision.
type PendingApproval struct {
	// id identifies this one call. Use it in spec.approvals.
	// +required
	ID ApprovalID `json:"id"`

	// turn is the turn that made the call.
	// +required
	Turn Name `json:"turn"`

	// delegate is the label of the child that made the call, if one did.
	// +optional
	Delegate Name `json:"delegate,omitempty"`

	// tool is the tool that is called.
	// +required
	Tool ToolName `json:"tool"`

	// input is the call's arguments, as a JSON object.
	// +optional
	// +kubebuilder:validation:MaxLength=8192
	Input string `json:"input,omitempty"`

	// inputTruncated is true when input was cut or left out. Read the whole in the session's log before
	// you allow the call.
	// +optional
	InputTruncated bool `json:"inputTruncated,omitempty"`

	// deadline is when the call is denied if it has no decision.
	// +required
	Deadline metav1.Time `json:"deadline"`

	// answered is true when spec.approvals had a decision before the deadline, which the runner has yet
	// to record. That decision holds however long the session then takes to wake.
	// +optional
	Answered bool `json:"answered,omitempty"`
}
