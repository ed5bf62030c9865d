package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/waybill-dev/waybill/problem"
)

const passwordVariable = "COSIGN_PASSWORD"

var errNoTerminal = problem.BadInputf("there is no terminal to ask for the key's password; set %s, which may be empty", passwordVariable)

// newPassword returns the password for a new key.
func newPassword(cmd *cobra.Command) ([]byte, error) {
	if password, ok := os.LookupEnv(passwordVariable); ok {
		return []byte(password), nil
	}
	password, err := askSecret(cmd, "Password for the new key: ")
	if err != nil {
		return nil, err
	}
	again, err := askSecret(cmd, "Repeat the password: ")
	if err == nil && !bytes.Equal(password, again) {
		err = problem.BadInputf("the passwords differ; no key was made")
	}
	return password, err
}

// keyPassword returns the password of a key. Without a terminal to ask on, it tries the empty password.
func keyPassword(cmd *cobra.Command, key string) ([]byte, error) {
	if password, ok := os.LookupEnv(passwordVariable); ok {
		return []byte(password), nil
	}
	password, err := askSecret(cmd, "Password for "+key+": ")
	if errors.Is(err, errNoTerminal) {
		return nil, nil
	}
	return password, err
}

func askSecret(cmd *cobra.Command, prompt string) ([]byte, error) {
	in, ok := cmd.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(in.Fd())) {
		return nil, errNoTerminal
	}
	fd := int(in.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(cmd.ErrOrStderr(), prompt)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var secret []byte
	done := make(chan error, 1)
	go func() {
		var err error
		secret, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return secret, err
	case <-cmd.Context().Done():
		// Reading cannot be interrupted, and would leave the terminal without its echo.
		return nil, errors.Join(errors.New("interrupted"), term.Restore(fd, state))
	}
}
