package config

import (
	"encoding/json"
	"testing"
)

// The saved state holds a hash of this encoding. If it changes, each pool looks edited after an upgrade.
func TestTheJSONOfAPoolStaysTheSame(t *testing.T) {
	const usual = `{"Prefix":"rdma","Name":"ib","Slots":5,"Include":{"ifNames":["ib0"]},"Exclude":{},` +
		`"NodeSelector":{},` +
		`"Health":{"MinActive":1,"Grace":10000000000,"OnlyDownCounts":true,"MinRateGbps":0,"MaxFlaps":0,` +
		`"LimitsFlaps":false},"PerDevice":false,"NUMAHints":false,"DeviceFiles":["uverbs","rdma_cm","ucm"],` +
		`"EnvPresets":null,"Env":null,"APIs":["devicePlugin"]`
	for _, c := range []struct{ keys, want string }{
		{keys: "", want: usual + "}"},
		{
			keys: `"memlock": "1k", "startCheck": false, "withholdUplink": true, ` +
				network("10.0.0.0/24", "10.1.0.0/16"),
			want: usual + `,"Memlock":1000,"Networks":[{"Host":"10.0.0.0/24","Pod":"10.1.0.0/16"}],` +
				`"SkipStartCheck":true,"WithholdUplink":true}`,
		},
	} {
		got, err := json.Marshal(poolWith(t, c.keys))
		if err != nil || string(got) != c.want {
			t.Errorf("got %s, %v\nwant %s", got, err, c.want)
		}
	}
}

func TestModeIsSpeltAsInTheFile(t *testing.T) {
	for _, mode := range []string{"allDevices", "perDevice"} {
		if got := poolWith(t, `"allocationMode": "`+mode+`"`).Mode(); got != mode {
			t.Errorf("got %s, want %s", got, mode)
		}
	}
}
