package node

import "context"

// Suspend ends a service gracefully until Resume. It stays stamped and enabled, so after a kill the next plan starts it.
func (in Installer) Suspend(ctx context.Context, s *Service) error {
	if s.Pod == "" {
		return in.Conn.Run(ctx, script("suspend", unitsScript+`stop "$1"`, s.Unit))
	}
	if err := in.Conn.Run(ctx, script("suspend", `[ ! -e "$2" ] || cp -pT -- "$2" "$home/$1.suspended"`, s.Name, s.Pod)); err != nil {
		return err
	}
	return in.stopPod(ctx, s)
}

const resumePodScript = `[ ! -e "$2" ] && [ -e "$home/$1.suspended" ] || exit 0
staged "$2" "$1"
cp -pT -- "$home/$1.suspended" "$staged"
mv -fT -- "$staged" "$2"
rm -f -- "$home/$1.suspended"`

// Resume starts a suspended service as it was.
func (in Installer) Resume(ctx context.Context, s *Service) error {
	if s.Pod == "" {
		return in.Conn.Run(ctx, script("resume", `systemctl start -- "$1"`, s.Unit))
	}
	return in.Conn.Run(ctx, script("resume", resumePodScript, s.Name, s.Pod))
}
