package sim

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"slipway/internal/distro"
	"slipway/internal/kubeobj"
)

const (
	joinToken    = "/var/lib/slipway/join/token"
	joinPrograms = "/var/lib/slipway/join/programs"
	joinRecord   = "/var/lib/slipway/services/join.paths"
)

// cloudConfig is the part of the user data that is simulated.
type cloudConfig struct {
	Users []json.RawMessage `json:"users"`
	Files []struct {
		Path    string `json:"path"`
		Content string `json:"content"`
	} `json:"write_files"`
}

// readUserData is cloud-init. It leaves out the small files of a bastion, which only set up routes.
func (m *Machine) readUserData(userData []byte) error {
	var settings cloudConfig
	if err := yaml.Unmarshal(userData, &settings); err != nil {
		return err
	}
	var user struct {
		Keys []string `json:"ssh_authorized_keys"`
	}
	if err := json.Unmarshal(settings.Users[len(settings.Users)-1], &user); err != nil {
		return err
	}
	m.disk.LoginKeys = user.Keys
	for _, f := range settings.Files {
		if strings.HasSuffix(f.Path, ".tar.gz") {
			return m.unpack(base64.NewDecoder(base64.StdEncoding, strings.NewReader(f.Content)))
		}
	}
	return nil
}

func (m *Machine) unpack(packed io.Reader) error {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return err
		}
		m.disk.Files["/"+header.Name] = &file{Content: string(content), Mode: fs.FileMode(header.Mode)}
	}
	if record := m.File(joinRecord); record != "" {
		m.disk.Services["join"] = &serviceRecord{Paths: strings.Fields(record)}
		delete(m.disk.Files, joinRecord)
	}
	return nil
}

// joinByItself is the script with which a worker joins at its first boot. It goes on from tick to tick.
func (m *Machine) joinByItself() {
	if m.disk.Files[joinToken] == nil || m.joinFailure != nil {
		return
	}
	server := m.reachableAPI()
	if server == nil {
		return
	}
	db := server.etcdBehindAPI().Data
	secret := textAfter(m.File(joinToken), "Bearer ")
	isOwn := func(token kubeobj.Token) bool { return token.String() == secret && m.world.now.Before(token.Expires) }
	_, command, _ := strings.Cut(m.File(unitDir+distro.JoinUnit), "join.sh ")
	command, _, _ = strings.Cut(command, "\n")
	node := db.Nodes[m.name()]
	switch {
	case len(m.disk.Enabled) > 0 && node != nil:
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, distro.PoolAnnotation, strings.Fields(command)[0])
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, distro.HostKeyAnnotation, m.disk.HostKey)
		db.Tokens = slices.DeleteFunc(db.Tokens, isOwn)
		delete(m.disk.Files, joinToken)
		m.world.note("    %s has joined by itself", m.name())
	case len(m.disk.Enabled) > 0:
		// Its kubelet is still to register.
	case !slices.ContainsFunc(db.Tokens, isOwn):
		m.joinFailure = errors.New("the join token was refused")
	case node != nil:
		m.joinFailure = errors.New("the cluster already has a node called " + m.name())
	default:
		m.joinFailure = m.installNewcomer(strings.Fields(command))
	}
}

// installNewcomer downloads the programs, and starts the units among the script's arguments.
func (m *Machine) installNewcomer(args []string) error {
	for line := range strings.Lines(m.File(joinPrograms)) {
		if fields := strings.Fields(line); fields[0] != "from" {
			m.disk.Files[fields[2]] = &file{Content: m.world.programs[fields[0]], Mode: 0o755}
		}
	}
	for _, unit := range args {
		if !strings.HasSuffix(unit, ".service") {
			continue
		}
		m.disk.Enabled[unit] = true
		if err := m.startUnit(unit); err != nil {
			return err
		}
	}
	return nil
}
