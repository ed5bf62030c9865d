package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/problem"
)

// spelling returns the flag or the command for the Use of a problem.Hint, or "" if it has none.
// Where commands name one option differently, the flags are separated by spaces.
func spelling(use string) string {
	return map[string]string{
		"Adopt":                 "--adopt",
		"Agent.Watch":           "waybill-node watch",
		"AgentSHA256":           "--agent-sha256",
		"AgentURL":              "--agent-url",
		"AllowDowngrade":        "--allow-downgrade",
		"AllowSkew":             "--allow-skew",
		"Alongside":             "--alongside",
		"AuthFile":              "--auth-file",
		"AuthFor":               "--auth-for",
		"Build":                 "waybill build",
		"CAFile":                "--ca-file",
		"CASecret":              "--ca-secret",
		"ClearImagePrefix":      "--image-prefix=\"\"",
		"ClearImagePullSecrets": "--image-pull-secret=\"\"",
		"Client.Resume":         "waybill rollout resume",
		"Client.Retry":          "waybill rollout retry",
		"Client.Start":          "waybill rollout start",
		"Client.Status":         "waybill rollout status",
		"DeleteClaims":          "--delete-claim",
		"DryRun":                "--dry-run",
		"Extract":               "waybill extract",
		"Facts":                 "--fact",
		"Files":                 "--file",
		"FirstSync":             "--first-sync",
		"For":                   "--for",
		"Force":                 "--force",
		"Format":                "--format",
		"GitOps":                "waybill gitops",
		"GitOpsOptions.Secrets": "--secrets",
		"Group":                 "--group",
		"Groups":                "--groups",
		"Identity.Issuer":       "--certificate-oidc-issuer",
		"Identity.Subject":      "--certificate-identity",
		"ImageMirror":           "--image-mirror",
		"ImagePrefix":           "--image-prefix",
		"ImagePullSecrets":      "--image-pull-secret",
		"Images":                "waybill images",
		"ImagesFrom":            "--images-from",
		"ImagesFromLayout":      "--images-from-layout",
		"Import.KubeTag":        "waybill import --kube-tag VERSION",
		"Init":                  "waybill init",
		"Input.Lock":            "--lock",
		"Input.Name":            "--name",
		"Input.Set":             "--set",
		"Input.Template":        "--template",
		"Input.Version":         "--version",
		"Inspect":               "waybill inspect",
		"Jobs":                  "--jobs",
		"KeyFiles":              "--key",
		"Keygen":                "waybill keygen",
		"Keys":                  "--key",
		"Kubeconfig":            "--kubeconfig",
		"Listen":                "--listen",
		"Lock":                  "waybill lock",
		"LockOptions.Update":    "waybill lock --update",
		"Locked":                "--locked",
		"Mirror":                "waybill mirror",
		"Mirror.Archive":        "waybill mirror --to FILE.tar",
		"MirrorOptions.Repair":  "waybill mirror SOURCE --repair --to",
		"MirroredTo":            "--registry",
		"Namespace":             "--namespace",
		"NoHooks":               "--no-hooks",
		"NoSize":                "--no-size",
		"NoVerify":              "--no-verify",
		"NodeName":              "--node-name",
		"Out":                   "--out",
		"PinnedBuild":           "waybill build without --unpinned",
		"PlainHTTP":             "--plain-http",
		"Project":               "--project",
		"PullSecret":            "--pull-secret",
		"RenamedFrom":           "--renamed-from",
		"Repair":                "waybill-node check --repair",
		"Root":                  "--root",
		"RunAgent":              "waybill build --set rollout_enabled=true",
		"Secrets":               "waybill secrets",
		"Secrets.From":          "waybill secrets BUNDLE --from",
		"Sign":                  "waybill sign",
		"Since":                 "--since",
		"Source.URI":            "--source-uri",
		"Split":                 "--split",
		"TrustedRoot":           "--trusted-root",
		"Uninstall":             "waybill-node uninstall",
		"Unpinned":              "--unpinned",
		"pipeline.Apply":        "waybill apply",
	}[use]
}

// advice returns a hint in the terms of a command, or "" if the command has no such flag.
func advice(cmd *cobra.Command, hint problem.Hint) string {
	spelled := spelling(hint.Use)
	if strings.HasPrefix(spelled, "waybill") {
		return strings.TrimSpace("to " + hint.To + ", run " + spelled + " " + hint.Value)
	}
	for flag := range strings.FieldsSeq(spelled) {
		if name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "="); cmd.Flags().Lookup(name) != nil {
			return strings.TrimSpace("to " + hint.To + ", pass " + flag + " " + hint.Value)
		}
	}
	return ""
}

// Advise returns the problems with their hints added to their fixes, as flags and commands.
func Advise(cmd *cobra.Command, problems ...problem.Problem) problem.List {
	advised := make(problem.List, len(problems))
	for i, p := range problems {
		if text := advice(cmd, p.Hint); text != "" && p.Fix != "" {
			p.Fix += "; " + text
		} else if text != "" {
			p.Fix = text
		}
		p.Hint = problem.Hint{}
		advised[i] = p
	}
	return advised
}
