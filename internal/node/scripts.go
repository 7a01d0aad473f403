package node

import (
	_ "embed"

	"slipway/internal/host"
)

var (
	//go:embed common.sh
	commonScript string
	//go:embed observe.sh
	observeScript string
	//go:embed stage.sh
	stageScript string
	//go:embed pieces.sh
	piecesScript string
	//go:embed import.sh
	importScript string
	//go:embed install.sh
	installScript string
	//go:embed rollback.sh
	rollbackScript string
	//go:embed units.sh
	unitsScript string
	//go:embed retire.sh
	retireScript string
	//go:embed claim.sh
	claimScript string
	//go:embed packages.sh
	packagesScript string
	//go:embed sweep.sh
	sweepScript string
	//go:embed uninstall-pods.sh
	uninstallPodsScript string
	//go:embed uninstall-network.sh
	uninstallNetworkScript string
	//go:embed uninstall.sh
	uninstallScript string
)

// A pod's stamp ends with the digest of its manifest, since slipway cannot know that in advance.
const stampScript = `made=''
[ -z "$3" ] || made=$(sha256sum <"$3")
[ -z "$4" ] || echo "$4" >"$last_run"
echo "$2${made%% *}" >"$records/$1.revision"
[ ! -e "$previous/$1" ] || rm -rf -- "$previous/$1"`

const restampScript = `[ ! -e "$previous/$1/revision" ] || cp -- "$previous/$1/revision" "$records/$1.revision"
rm -rf -- "$previous/$1"`

func script(name, text string, args ...string) host.Cmd {
	return host.Script(name, commonScript+text, args...)
}
