package host

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func FuzzOutput(f *testing.F) {
	f.Add("arch x86_64\nkernel 6.1.0\nclock 1.5\nos rocky:rhel\n" + `links [{"ifname": "eth0", "addr_info": [{"local": "10.0.0.2"}]}]` + "\n" + `routes [{"dst": "default"}]`)
	f.Add("raw-link eth0 1500\nraw-route eth0 0000000A 00000000 0001 0 0 0 00FFFFFF\nraw-address 10.0.0.2")
	f.Add("systemd 257\nport tcp 0016\ndisk /var 1 4096 10 20 ext4 rw,noexec\nca QQ==")
	f.Fuzz(func(t *testing.T, out string) {
		facts, factsErr := parseFacts(out, time.Unix(0, 0), time.Second)
		_, vitalsErr := parseVitals(out)
		for _, err := range []error{factsErr, vitalsErr} {
			assert.Assert(t, err == nil || strings.HasPrefix(err.Error(), "reading the machine's "), err)
		}
		for _, route := range facts.Routes {
			route.Prefix()
		}
	})
}

func FuzzMarker(f *testing.F) {
	f.Add("Welcome\n", "output", 12)
	f.Fuzz(func(t *testing.T, banner, output string, cut int) {
		whole := banner + marker + "\n" + output
		_, want, _ := strings.Cut(whole, marker+"\n")
		var got bytes.Buffer
		filter, at := &afterMarker{out: &got}, int(uint(cut)%uint(len(whole)))
		for _, part := range []string{whole[:at], whole[at:]} {
			_, err := filter.Write([]byte(part))
			assert.NilError(t, err)
		}
		assert.Equal(t, got.String(), want)
	})
}
