package pipeline

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
)

//go:embed init.yaml
var initialRelease string

// DefaultKubeTag is the version of Kubernetes to give Init if there is no reason to choose another.
const DefaultKubeTag = "v1.34.3"

// Init writes a commented release file to start from, and returns its path and its text. It never replaces a file.
// It uses only the input's File, Name and Origins. The default File is NAME.yaml, and "-" means that nothing is written.
// The default Name comes from the file's name, or else is "platform".
func (c Client) Init(ctx context.Context, in builder.Input, kubeTag string) (path, text string, err error) {
	name := cmp.Or(in.Name, nameAfter(in.File), "platform")
	path = cmp.Or(in.File, name)
	if path != "-" && (in.File == "" || filepath.Ext(path) == "") {
		path += ".yaml"
	}
	text = strings.NewReplacer("NAME", strconv.Quote(name), "KUBE_TAG", strconv.Quote(kubeTag)).Replace(initialRelease)
	if err := c.checkInitial(ctx, text, name, kubeTag, in.Origins); err != nil {
		return "", "", err
	}
	if path == "-" {
		return path, text, nil
	}
	err = c.writeNew(ctx, path, []byte(text))
	switch {
	case errors.Is(err, fs.ErrExist):
		err = problem.BadInputf("%s exists; name another file", path)
	case errors.Is(err, fs.ErrNotExist):
		err = problem.BadInputf("there is no folder %s; create it first", filepath.Dir(path))
	}
	return path, text, err
}

// writeNew writes a new file atomically, into a folder that already exists.
func (c Client) writeNew(ctx context.Context, file string, content []byte) error {
	if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return err
	}
	var stage staging.Stage
	defer stage.Discard()
	if err := stage.Lock(ctx, c.Observe, filepath.Dir(file)); err != nil {
		return err
	}
	if err := stage.NewFile(file, content, 0o644); err != nil {
		return err
	}
	return stage.Commit()
}

// nameAfter derives a release's name from the name of its file.
func nameAfter(file string) string {
	stem := strings.ToLower(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	return strings.Join(strings.FieldsFunc(stem, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}

// checkInitial renders the text. The name and the version are also passed as overrides, so that a problem is reported at their origin.
func (c Client) checkInitial(ctx context.Context, text, name, kubeTag string, origins map[string]string) error {
	kubeTagOrigin := cmp.Or(origins["KubeTag"], "KubeTag")
	_, _, err := c.offlineBuilder().Images(ctx, builder.Input{
		File: "-", Stdin: strings.NewReader(text), Name: name, Set: []string{"kube_tag=" + kubeTag},
		Origins: map[string]string{"Name": origins["Name"], "Set": kubeTagOrigin},
	})
	problems, _ := errors.AsType[problem.List](err)
	for i := range problems {
		if problems[i].Origin == kubeTagOrigin {
			problems[i].Fix, problems[i].Hint = "write all three numbers of a current version, as in "+DefaultKubeTag, problem.Hint{}
		}
	}
	return err
}
