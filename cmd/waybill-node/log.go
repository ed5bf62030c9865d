package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
)

// plainHandler is a slog.Handler that writes "message key=value" to a command's standard error, which escapes control characters.
// It adds no time, since the journal records its own.
type plainHandler struct {
	cmd *cobra.Command
	// group is the prefix of the attributes' keys, and attributes is the text of those that were added in advance.
	group, attributes string
}

func (plainHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h plainHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h plainHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	for _, attribute := range attributes {
		value := attribute.Value.Resolve().String()
		if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || r == '"' || !unicode.IsPrint(r) }) {
			value = strconv.Quote(value)
		}
		h.attributes += " " + h.group + attribute.Key + "=" + value
	}
	return h
}

func (h plainHandler) Handle(_ context.Context, record slog.Record) error {
	attributes := slices.Collect(record.Attrs)
	line := record.Message + h.WithAttrs(attributes).(plainHandler).attributes
	switch {
	case record.Level >= slog.LevelError:
		line = "error: " + line
	case record.Level >= slog.LevelWarn:
		line = "warning: " + line
	}
	// A problem has its own form, with its origin, its severity and its fix.
	for _, attribute := range attributes {
		if p, ok := attribute.Value.Any().(problem.Problem); ok {
			line = cli.Advise(h.cmd, p)[0].String()
		}
	}
	_, err := fmt.Fprintln(h.cmd.ErrOrStderr(), line)
	return err
}
