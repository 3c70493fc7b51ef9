package inventory

import (
	"context"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// followGateways signals each change that may give a device's netdev another gateway, until ctx ends.
// It calls tried after each attempt to subscribe, and when it returns.
func (w *Watcher) followGateways(ctx context.Context, tried func()) {
	defer tried()
	for ctx.Err() == nil {
		socket, err := nl.Subscribe(unix.NETLINK_ROUTE,
			unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV6_ROUTE, unix.RTNLGRP_IPV4_RULE, unix.RTNLGRP_IPV6_RULE, unix.RTNLGRP_NEXTHOP)
		tried()
		// An error is not logged here, since followLinks logs that netlink does not work.
		if err == nil {
			w.readGateways(ctx, socket)
		}
		wake.Sleep(ctx, resubscribeDelay)
	}
}

// readGateways signals the messages that matter, until the socket fails or ctx ends. It closes the socket.
func (w *Watcher) readGateways(ctx context.Context, socket *nl.NetlinkSocket) {
	subscription, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	context.AfterFunc(subscription, socket.Close)
	for {
		messages, _, err := socket.Receive()
		if w.plan.Load().FollowGateways {
			mayHaveLostEvents := err != nil
			if mayHaveLostEvents || slices.ContainsFunc(messages, w.links.Load().mayChangeGateway) {
				w.gatewayEvents.Notify()
			}
		}
		if err != nil {
			return
		}
	}
}

// paceGateways turns the events of routes into scans. A routing daemon can change routes all the time, so it pauses after each.
func (w *Watcher) paceGateways(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.gatewayEvents:
			w.events.Notify()
			wake.Sleep(ctx, flapDelay)
		}
	}
}

// mayChangeGateway is false for the routes that come and go with pods.
func (s *linkSet) mayChangeGateway(message syscall.NetlinkMessage) bool {
	if message.Header.Type != unix.RTM_NEWROUTE && message.Header.Type != unix.RTM_DELROUTE {
		return true // a rule or a nexthop object
	}
	route := attributesOf(message.Data[unix.SizeofRtMsg:])
	hops := hopsOf(route)
	if len(hops) == 0 {
		return route.number(rtaNexthopID) != 0
	}
	return slices.ContainsFunc(hops, func(h hop) bool { return s.mayHaveIndex(h.linkIndex) })
}
