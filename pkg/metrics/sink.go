package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A sink sends each series once, with the first value that it gets. A repeat would fail the whole scrape.
type sink struct {
	metrics chan<- prometheus.Metric
	sent    map[series]bool
}

// A series is a metric with the values of its labels.
type series struct {
	desc   *prometheus.Desc
	labels string
}

// flag sends a gauge that is 1 or 0.
func (s sink) flag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(desc, value, labels...)
}

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.send(desc, prometheus.GaugeValue, value, labels...)
}

func (s sink) counter(desc *prometheus.Desc, value float64, labels ...string) {
	s.send(desc, prometheus.CounterValue, value, labels...)
}

func (s sink) send(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = wording.Valid(label) // Prometheus takes only UTF-8, and the kernel allows any bytes in a name
	}
	key := series{desc: desc, labels: strings.Join(labels, "\x00")}
	if !s.sent[key] {
		s.sent[key] = true
		s.metrics <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}
