package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/problem"
)

// dataFile belongs to no release, since a service's data outlasts them all.
const dataFile = Folder + "/data.json"

// DataVersions holds the version that last wrote each service's data, by the service's name.
type DataVersions map[string]string

type dataRecord struct {
	Version  int          `json:"version"`
	Services DataVersions `json:"services"`
}

// LoadDataVersions returns the versions of the data that releases have left on the host.
func (s Store) LoadDataVersions() (DataVersions, error) {
	content, err := s.Disk.ReadFile(dataFile, maxStateSize)
	switch {
	case disk.IsAbsent(err):
		return nil, nil
	case errors.Is(err, textfile.ErrSpecial):
		return nil, problem.BadInputf("%w; move it away", err)
	case err != nil:
		return nil, err
	}
	var record dataRecord
	err = unmarshal(content, &record)
	switch {
	case errors.Is(err, versioned.ErrNewer):
		return nil, problem.BadInputf("%s: %w", s.Disk.Outside(dataFile), err)
	case err != nil || record.Version < 1:
		return nil, problem.BadInputf("%s: it is damaged; restore the file, or remove it to forget which versions wrote the host's data",
			s.Disk.Outside(dataFile))
	}
	return record.Services, nil
}

// SaveDataVersions replaces what LoadDataVersions returns.
func (s Store) SaveDataVersions(versions DataVersions) error {
	content, err := json.MarshalIndent(dataRecord{Version: Version, Services: versions}, "", "  ")
	if err != nil {
		return err
	}
	return s.Disk.WriteFile(dataFile, disk.Entry{Mode: 0o600}, bytes.NewReader(append(content, '\n')), time.Time{})
}
