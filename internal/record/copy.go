package record

import (
	"encoding/json"
	"errors"
)

// CopyFormat is the version of Copy that this program writes, and the newest that it reads.
const CopyFormat = 1

// Copy is what each control plane holds of the state, for slipway recover.
type Copy struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	State   State  `json:"record"`
}

// EncodeCopy returns the copy's file. It leaves out what changes without a new revision.
func (s *State) EncodeCopy(cluster string) ([]byte, error) {
	content := Copy{Format: CopyFormat, Cluster: cluster, State: *s}
	content.State.Serial = 0
	content.State.Applied = nil
	content.State.Supersedes = false
	return json.Marshal(content)
}

// DecodeCopy reads a copy's file. serial is the number that the machine holds beside it.
// A copy of a newer format is returned as far as it could be read, for the caller to refuse.
func DecodeCopy(content []byte, serial uint64) (*Copy, error) {
	var held Copy
	err := json.Unmarshal(content, &held)
	if held.Format <= CopyFormat && (err != nil || !held.State.Complete()) {
		// The decoder's own message could quote a key.
		return nil, errors.New("its copy of the state is damaged")
	}
	held.State.Serial = serial
	if len(held.State.Revisions) > 0 {
		held.State.Serial = held.State.Revision().Serial
	}
	return &held, nil
}
