package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

type keyPair struct {
	Private     string `json:"private"`
	Public      string `json:"public"`
	Fingerprint string `json:"fingerprint"`
}

func newKeygen() *cobra.Command {
	var (
		output cli.Output
		out    string
	)
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key pair for signing releases",
		Long: `Write cosign.key, the private key, and cosign.pub, as cosign does. The private key is
encrypted with the password in COSIGN_PASSWORD, or with one that is asked for.
No file is ever replaced.`,
		Example: `  # Make a pair in this folder
  waybill keygen

  # Make the next pair, for a rotation
  waybill keygen --out keys/next`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pair := keyPair{Private: filepath.Join(out, "cosign.key"), Public: filepath.Join(out, "cosign.pub")}
			if err := pair.checkAbsent(); err != nil {
				return err
			}
			password, err := newPassword(cmd)
			if err != nil {
				return err
			}
			if err := pair.generate(cmd.Context(), password); err != nil {
				return err
			}
			if len(password) == 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: the password is empty, so whoever reads %s can sign with it\n", pair.Private)
			}
			return output.Print(cmd.OutOrStdout(), pair, func(w io.Writer) {
				fmt.Fprintf(w, "private key\t%s\npublic key\t%s\nfingerprint\t%s\n", pair.Private, pair.Public, pair.Fingerprint)
			})
		},
	}
	cmd.Flags().StringVar(&out, "out", ".", "the `folder` to write into")
	output.AddTo(cmd)
	return cmd
}

func (p *keyPair) generate(ctx context.Context, password []byte) error {
	private, public, err := signing.GenerateKey(password)
	if err != nil {
		return err
	}
	keys, err := signature.ParseKeys(p.Public, public)
	if err != nil {
		return err
	}
	p.Fingerprint = keys[0].Fingerprint
	var stage staging.Stage
	defer stage.Discard()
	if err := stage.Lock(ctx, nil, filepath.Dir(p.Private)); err != nil {
		return err
	}
	// Another run may have made a pair meanwhile.
	if err := p.checkAbsent(); err != nil {
		return err
	}
	if err := errors.Join(stage.NewFile(p.Private, private, 0o600), stage.NewFile(p.Public, public, 0o644)); err != nil {
		return err
	}
	return stage.Commit()
}

func (p *keyPair) checkAbsent() error {
	_, privateErr := os.Lstat(p.Private)
	_, publicErr := os.Lstat(p.Public)
	switch {
	case privateErr == nil && publicErr != nil:
		return problem.BadInputf("%s exists, and a key is never replaced; `cosign public-key --key %[1]s` prints its missing public key, "+
			"or pass another --out", p.Private)
	case privateErr == nil:
		return problem.BadInputf("%s exists, and a key is never replaced; pass another --out", p.Private)
	case publicErr == nil:
		return problem.BadInputf("%s exists, and a key is never replaced; pass another --out", p.Public)
	case !errors.Is(privateErr, fs.ErrNotExist):
		return problem.BadInputf("--out: %w", privateErr)
	}
	return nil
}
