package system

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

const (
	logLines     = 12
	logLineWidth = 400
	podLogFolder = "/var/log/pods"
)

// LogProblem logs a warning or a note. The record carries the whole problem, so that a handler can show its origin and its fix.
func LogProblem(log *slog.Logger, p problem.Problem) {
	if p.Severity == problem.Note {
		log.Info(p.Message, "problem", p)
	} else {
		log.Warn(p.Message, "problem", p)
	}
}

// unitLog returns a unit's last log lines for appending to an error, or "" if there are none.
func (l *Live) unitLog(ctx context.Context, unit string) string {
	// A failure here is ignored, so that it does not hide the error that the lines would explain.
	output, _ := l.run(ctx, "journalctl", "--boot", "--unit="+unit, "--lines=200", "--output=json", "--all", "--no-pager", "--quiet")
	var lines []string
	for line := range strings.Lines(output) {
		var entry struct {
			Message string `json:"MESSAGE"`
			// Podman logs each event in a container's life, which would crowd out the program's own output.
			Event string `json:"PODMAN_EVENT"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Event == "" {
			lines = append(lines, entry.Message)
		}
	}
	return excerpt(unit, lines)
}

// podLog returns the last lines of a static pod's newest log, or the kubelet's if the pod has written none.
func (l *Live) podLog(ctx context.Context, service bundle.Service) string {
	pod, _ := l.readPod(service.Manifest)
	var newest string
	latest, _ := l.writtenAt(service.Manifest)
	folders, _ := l.disk.List(podLogFolder)
	for _, folder := range folders {
		if !strings.HasPrefix(folder, pod.Metadata.Namespace+"_"+pod.Metadata.Name+"-") {
			continue
		}
		for _, c := range pod.Spec.Containers {
			names, _ := l.disk.List(path.Join(podLogFolder, folder, c.Name))
			for _, name := range names {
				name = path.Join(podLogFolder, folder, c.Name, name)
				entry, modified, err := l.disk.Stat(name)
				if err == nil && entry.Size > 0 && path.Ext(name) == ".log" && modified.After(latest) {
					newest, latest = name, modified
				}
			}
		}
	}
	if newest == "" {
		return l.unitLog(ctx, l.unitOf("kubelet"))
	}
	return excerpt(service.Name, l.containerLog(newest))
}

// containerLog returns the messages at the end of a log in the kubelet's format: time, stream, flag, message.
func (l *Live) containerLog(name string) (messages []string) {
	f, err := l.disk.Read(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	const tail = 64 << 10
	_, _ = f.Seek(-tail, io.SeekEnd) // A shorter file is read whole.
	content, _ := io.ReadAll(io.LimitReader(f, tail))
	for line := range strings.Lines(string(content)) {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 {
			if _, err := time.Parse(time.RFC3339Nano, fields[0]); err == nil {
				messages = append(messages, fields[3])
			}
		}
	}
	return messages
}

// excerpt formats the last lines of a log. A line that a crash loop repeats appears only once.
func excerpt(source string, lines []string) string {
	var last []string
	for _, line := range slices.Backward(lines) {
		line = strings.TrimSpace(strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, line))
		if len(line) > logLineWidth {
			// The line is cut between words, because half of a secret could not be redacted.
			line = line[:max(0, strings.LastIndexByte(line[:logLineWidth], ' '))] + " …"
		}
		if line != "" && len(last) < logLines && !slices.Contains(last, line) {
			last = append(last, line)
		}
	}
	if len(last) == 0 {
		return ""
	}
	slices.Reverse(last)
	return "\nThe last log lines of " + source + ":\n    " + strings.Join(last, "\n    ")
}
