#!/bin/sh
# It starts nothing: the operator first writes the config. An upgrade restarts a running plugin.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart k8s-rdma-shared-dp.service
fi
