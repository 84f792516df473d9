package stream

import "testing"

func TestServersThatLoseStreamsAreRefused(t *testing.T) {
	for version, ok := range map[string]bool{"2.9.25": false, "2.10.22": false, "2.10.23": true, "2.11.0-RC.1": true, "3.0.0": true, "": false} {
		if err := checkVersion(version); (err == nil) != ok {
			t.Errorf("version %q gave %v", version, err)
		}
	}
}
