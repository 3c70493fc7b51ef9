package config

import "testing"

var nameMistakes = []mistake{
	{
		file: pools(`{"rdmaHcaMax": 1, "devices": ["ib0"]}`),
		at:   "2:1", message: `a pool: there is no resourceName`,
	},
	{
		file: cleanWith(`"ib"`, `"rdma/hca"`),
		at:   "1:34", message: `pool "rdma/hca": resourceName is "rdma/hca": the prefix has its own key: ` +
			`write "resourcePrefix": "rdma", "resourceName": "hca"`,
	},
	{
		file: cleanWith(`"ib"`, `"ib_"`),
		at:   "1:34", message: `pool "ib_": resourceName is "ib_": write at most 63`,
	},
	{
		file: onePool(`"resourcePrefix": "Example_com"`),
		at:   "2:19", message: `pool "ib": resourcePrefix is "Example_com": kubelet takes only a DNS name`,
	},
	{
		file: onePool(`"resourcePrefix": "rdma.kubernetes.io"`),
		at:   "2:19", message: `pool "ib": resourcePrefix is "rdma.kubernetes.io": that prefix is reserved for Kubernetes`,
		beyondSchema: true,
	},
	{
		file: onePool(`"resourcePrefix": "requests.a"`),
		at:   "2:19", message: `pool "ib": resourcePrefix is "requests.a": that prefix is reserved for Kubernetes`,
		beyondSchema: true,
	},
	{
		file: onePool(`"nodeSelector": "a=b"`),
		at:   "2:17", message: `pool "ib": nodeSelector is "a=b": write labels and their values`,
	},
	{
		file: onePool(`"nodeSelector": {"matchLabels": {"a": "b"}}`),
		at:   "2:33", message: `pool "ib": nodeSelector's "matchLabels" is an object: put the labels directly`,
	},
	{
		file: onePool(`"nodeSelector": {"a": ["x"]}`),
		at:   "2:23", message: `pool "ib": nodeSelector's "a" is a list`,
	},
	{
		file: onePool(`"nodeSelector": {"a": null}`),
		at:   "2:23", message: `pool "ib": nodeSelector's "a" is null`,
	},
	{
		file: onePool(`"nodeSelector": {"a": "x y"}`),
		at:   "2:23", message: `pool "ib": nodeSelector's "a" is "x y": no label can have that value`,
		beyondSchema: true,
	},
	{
		file: onePool(`"nodeSelector": {"a=b": "x"}`),
		at:   "2:25", message: `pool "ib": nodeSelector's "a=b" cannot be a label`,
		beyondSchema: true,
	},
}

func TestAWrongNameOrLabelGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, nameMistakes) }
