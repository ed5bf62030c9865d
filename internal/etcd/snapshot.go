package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"time"

	"go.etcd.io/bbolt"
)

// ErrDamaged means that the checksum at the end of a snapshot is not that of the database before it.
var ErrDamaged = errors.New("it is not a whole etcd snapshot: its checksum does not match")

// A Snapshot is a member's database on its way. Reading it fails at the end unless it is whole.
type Snapshot struct {
	// Size is the size of the database.
	Size int64

	body    io.ReadCloser
	decoder *json.Decoder
	unread  []byte
	sum     checksum
}

// Snapshot starts a snapshot, in the format of `etcdctl snapshot save`. The caller must close it.
func (c *Client) Snapshot(ctx context.Context) (*Snapshot, error) {
	body, err := c.Post(ctx, "/v3/maintenance/snapshot", struct{}{})
	if err != nil {
		return nil, err
	}
	s := &Snapshot{body: body, decoder: json.NewDecoder(body), sum: checksum{hash: sha256.New()}}
	remaining, err := s.next()
	if err != nil {
		body.Close()
		return nil, err
	}
	s.Size = remaining + int64(len(s.unread))
	return s, nil
}

func (s *Snapshot) next() (remaining int64, err error) {
	var message struct {
		Result struct {
			Remaining int64  `json:"remaining_bytes,string"`
			Blob      []byte `json:"blob"`
		} `json:"result"`
		Error *struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	err = s.decoder.Decode(&message)
	switch {
	case errors.Is(err, io.EOF) && !s.sum.matches():
		return 0, ErrDamaged
	case err != nil:
		return 0, err
	case message.Error != nil:
		return 0, fmt.Errorf("etcd answers: %s", message.Error.Message)
	}
	s.unread = message.Result.Blob
	_, err = s.sum.Write(s.unread)
	return message.Result.Remaining, err
}

func (s *Snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if _, err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Close ends the transfer.
func (s *Snapshot) Close() error { return s.body.Close() }

// A checksum hashes all that is written to it except the last bytes, which etcd sets to that hash.
type checksum struct {
	hash hash.Hash
	tail []byte
}

func (c *checksum) Write(p []byte) (int, error) {
	c.tail = append(c.tail, p...)
	if n := len(c.tail) - sha256.Size; n > 0 {
		c.hash.Write(c.tail[:n])
		c.tail = append(c.tail[:0], c.tail[n:]...)
	}
	return len(p), nil
}

func (c *checksum) matches() bool { return bytes.Equal(c.hash.Sum(nil), c.tail) }

// Revision returns the revision of the member's data. It needs no quorum.
func (c *Client) Revision(ctx context.Context) (int64, error) {
	var status struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
	}
	err := c.call(ctx, "/v3/maintenance/status", struct{}{}, &status)
	return status.Header.Revision, err
}

// A SnapshotInfo describes a snapshot's file.
type SnapshotInfo struct {
	Checksum []byte
	// Revision is that of the last change that it holds.
	Revision int64
	// Members are those that the cluster had, without their IDs.
	Members []Member
}

// ReadSnapshot verifies a snapshot's file, and describes it.
func ReadSnapshot(name string) (SnapshotInfo, error) {
	f, err := os.Open(name)
	if err != nil {
		return SnapshotInfo{}, err
	}
	defer f.Close()
	check := checksum{hash: sha256.New()}
	if _, err := io.Copy(&check, f); err != nil {
		return SnapshotInfo{}, err
	}
	if !check.matches() {
		return SnapshotInfo{}, ErrDamaged
	}
	db, err := bbolt.Open(name, 0o400, &bbolt.Options{ReadOnly: true, Timeout: time.Minute})
	if err != nil {
		return SnapshotInfo{}, err
	}
	defer db.Close()
	info := SnapshotInfo{Checksum: check.tail}
	err = db.View(info.read)
	return info, err
}

func (s *SnapshotInfo) read(tx *bbolt.Tx) error {
	// Each key of this bucket begins with the revision of its change.
	if changes := tx.Bucket([]byte("key")); changes != nil {
		if last, _ := changes.Cursor().Last(); len(last) >= 8 {
			s.Revision = int64(binary.BigEndian.Uint64(last))
		}
	}
	members := tx.Bucket([]byte("members"))
	if members == nil {
		return nil
	}
	return members.ForEach(func(_, value []byte) error {
		var stored struct {
			Member
			ID uint64 `json:"id"` // Here it is a number, which Member.ID cannot take.
		}
		err := json.Unmarshal(value, &stored)
		s.Members = append(s.Members, stored.Member)
		return err
	})
}
