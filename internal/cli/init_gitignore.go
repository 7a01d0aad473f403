package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// gitignoreRules let Git carry the encrypted state between teammates, and the note that it has moved to a bucket.
// The rest of its folder is about one checkout: state.seen would hide an old cluster file from the others.
const gitignoreRules = `# slipway: commit the encrypted state after each change. Locks, backups and logs stay here.
.slipway/*/*
!.slipway/*/state.age
!.slipway/*/state.location
*.backup
*.identity
*-logs-*.tar.gz
`

// extendGitignore adds slipway's rules to the folder's .gitignore, unless they are there.
func extendGitignore(folder string) error {
	path := filepath.Join(folder, ".gitignore")
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Whoever has a rule for the folder has decided how the state is shared.
	if strings.Contains(string(old), ".slipway") {
		return nil
	}
	rules := gitignoreRules
	if len(old) > 0 {
		rules = "\n" + rules
	}
	if strings.Contains(string(old), "\r\n") {
		rules = strings.ReplaceAll(rules, "\n", "\r\n")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(rules)
	return errors.Join(err, file.Close())
}
