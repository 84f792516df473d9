package nodeprobe

import (
	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/text"
)

// Reasons of parts and verdicts.
const (
	reasonKubeletHealthy = "KubeletHealthy"
	reasonKubeletServing = "KubeletServing"
	reasonTokenWithheld  = "TokenWithheld"
	reasonTokenRefused   = "TokenRefused"
	reasonKubeletDown    = nodes.ReasonKubeletDown
	reasonUnreachable    = "KubeletUnreachable"
	reasonCheckFailed    = nodes.ReasonKubeletCheckFailed
	reasonAuthFailed     = "KubeletAuthFailed"

	reasonProxyHealthy     = "ProxyHealthy"
	reasonProxyDown        = "ProxyDown"
	reasonProxyHung        = "ProxyHung"
	reasonProxyStale       = "ProxyStale"
	reasonProxyNotServed   = "ProxyNotServed"
	reasonProxyTerminating = "ProxyTerminating"

	reasonRuntimeUp      = "RuntimeUp"
	reasonRuntimeDown    = nodes.ReasonRuntimeDown
	reasonRuntimeHung    = nodes.ReasonRuntimeHung
	reasonRuntimeUnknown = "RuntimeUnknown"
	reasonAgentSilent    = "AgentSilent"

	reasonCertificateValid      = "CertificateValid"
	reasonCertificateSelfSigned = "CertificateSelfSigned"
	reasonCertificateEndsSoon   = "CertificateEndsSoon"
	reasonCertificateEndsToday  = "CertificateEndsToday"
	reasonCertificateExpired    = "CertificateExpired"

	reasonClockAgrees = "ClockAgrees"
	reasonClockAhead  = "ClockAhead"
	reasonClockBehind = "ClockBehind"

	reasonReturning      = "NodeReturning"
	reasonNotReady       = nodes.ReasonNotReady
	reasonDraining       = "NodeDraining"
	reasonCutOff         = nodes.ReasonCutOff
	reasonFatalCondition = nodes.ReasonFatalCondition

	reasonInvalidNode    = "InvalidNode"
	reasonNotProbed      = nodes.ReasonNotProbed
	reasonNoAddress      = "NoAddress"
	reasonAddressRefused = "AddressRefused"
	reasonNotSent        = "ProbeNotSent"
	reasonBlind          = nodes.ReasonProberBlind
	reasonWrongMachine   = "WrongMachine"
	reasonUnexpected     = "UnexpectedAnswer"
)

// Reasons of findings only.
const (
	reasonFlapping        = "NodeFlapping"
	reasonDuplicate       = "DuplicateAddress"
	reasonProxyIneligible = "ProxyIneligible"
	reasonHeld            = nodes.ReasonConditionsHeld

	reasonRemovalStuck    = "RemovalStuck"
	reasonStartupStuck    = "StartupStuck"
	reasonCordonForgotten = "CordonForgotten"
	reasonDegraded        = "MachineConfigDegraded"
	reasonPressure        = "NodePressure"
	reasonProblem         = "NodeProblem"
	reasonLowFileLimit    = "LowFileLimit"

	reasonCertificateExpiring = "KubeletCertificateExpiring"
	reasonClockSkew           = "ClockSkew"
)

// Reasons of Node conditions only.
const (
	reasonKubeletAnswers = "KubeletAnswers"
	reasonMassFailure    = "MassFailure"
	reasonPathProblem    = "PathProblem"
	reasonPlannedWork    = "PlannedWork"
	reasonStaleWatch     = "StaleWatch"
)

func pass(reason, message string) events.ProbePart {
	return events.ProbePart{Outcome: events.OutcomePass, Reason: reason, Message: message}
}

func fail(reason, message string) events.ProbePart {
	return events.ProbePart{Outcome: events.OutcomeFail, Reason: reason, Message: message}
}

func unknown(reason, message string) events.ProbePart {
	return events.ProbePart{Outcome: events.OutcomeUnknown, Reason: reason, Message: message}
}

// excerpt makes a node's own words safe to show: one short line, all printable.
func excerpt(words string) string { return text.Excerpt(words, 200) }
