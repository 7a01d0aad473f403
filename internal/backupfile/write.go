package backupfile

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

// Draft is a backup that has yet to be written.
type Draft struct {
	Keys     Keys
	Header   Header
	Snapshot io.Reader
	// Check, if set, may refuse the backup once it has been read back.
	Check func(*File) error
}

// Write gives the backup its name only once it has been read back from the disk and checked.
// Unless overwrite is set, a file that has the name is fs.ErrExist.
func (d Draft) Write(path string, overwrite bool) error {
	return atomicfile.Stream(path, overwrite, func(temp *os.File) error {
		if err := d.encode(temp); err != nil {
			return err
		}
		_, err := d.readBack(temp)
		return err
	})
}

// WriteTemp is Write to a temporary file, for a backup that goes elsewhere from there.
func (d Draft) WriteTemp() (*File, error) {
	temp, err := tempFile(d.encode)
	if err != nil {
		return nil, err
	}
	file, err := d.readBack(temp)
	if err != nil {
		_ = temp.Close()
		return nil, err
	}
	return file, nil
}

func (d Draft) encode(w io.Writer) error {
	sealed, err := d.Keys.Encrypt(w)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(sealed).Encode(versioned{kind, formatVersion, d.Header}); err != nil {
		return err
	}
	if _, err := io.Copy(sealed, d.Snapshot); err != nil {
		return err
	}
	return sealed.Close()
}

func (d Draft) readBack(stored *os.File) (*File, error) {
	file, err := verify(stored, "the new backup", d.Keys)
	if err == nil && d.Check != nil {
		err = d.Check(file)
	}
	if damage, ok := errors.AsType[*fail.Error](err); ok && errors.Is(err, ErrDamaged) {
		return nil, fail.Failed.Errorf("%w", damage.Err).Then("check this computer's disk and slipway status, and back up again")
	}
	return file, err
}
