//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	"github.com/pi-operator/pi-operator/internal/gateway"
	"github.com/pi-operator/pi-operator/internal/gateway/identity"
	"github.com/pi-operator/pi-operator/internal/podspec"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const (
	idleConnections = 2000
	// A bridge takes 256 observers.
	gatewaySessions = 8
	// The two ways take turns, since the machine's speed drifts.
	latencyTurns, deltasPerTurn = 8, 500
)

var gatewayGroup = measure.Group{Name: "gateway", Sample: sampleGateway, Compare: [][2]string{
	{"through the gateway p50, ms", "direct p50, ms"}, {"through the gateway p90, ms", "direct p90, ms"},
}}

// gatewayRig is the program that we ship, between a real API server and real bridges, with TLS on both sides.
type gatewayRig struct {
	r      *measure.Run
	api    *apiServer
	pid    int
	url    string
	token  string
	secret corev1.Secret
}

func sampleGateway(r *measure.Run) {
	g := startGateway(r)
	direct := g.addSession(0).Client
	ways, seconds := map[string]*client.Client{"direct": direct, "through the gateway": g.client(0)}, map[string][]float64{}
	names := []string{"direct", "through the gateway"}
	for turn := range 2 * latencyTurns {
		name := names[turn%2]
		writer := measure.Must(ways[name].Attach(bt.Context(r), client.AttachOptions{Role: protocol.RoleWriter, After: protocol.AfterLast}))(r)
		seconds[name] = append(seconds[name], measure.Latencies(r, writer, deltasPerTurn)...)
		bt.Must(r, writer.Close())
	}
	for _, name := range names {
		r.Add(name+" p50, ms", measure.Quantile(seconds[name], 0.5)*1000)
		r.Add(name+" p90, ms", measure.Quantile(seconds[name], 0.9)*1000)
	}

	r.Add("RSS with no connection, MiB", measure.Memory(r, g.pid, "VmRSS"))
	for i := 1; i < gatewaySessions; i++ {
		g.addSession(i)
	}
	for i := range idleConnections {
		observer := measure.Must(g.client(i%gatewaySessions).Attach(bt.Context(r), client.AttachOptions{After: protocol.AfterLast}))(r)
		r.Cleanup(func() { _ = observer.Close() })
	}
	// Each connection is pinged, and has its right checked again.
	time.Sleep(gateway.DefaultRecheckInterval + 5*time.Second)
	if open := len(measure.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.pid)))(r)); open < 2*idleConnections {
		r.Fatalf("the gateway has only %d descriptors, so it has dropped connections", open)
	}
	r.Add("peak RSS with 2,000 idle connections, MiB", measure.Memory(r, g.pid, "VmHWM"))
}

func startGateway(r *measure.Run) *gatewayRig {
	ctx, meta := bt.Context(r), metav1.ObjectMeta{Namespace: managerNamespace, Name: "gateway"}
	g := &gatewayRig{r: r, api: startAPIServer(r), secret: corev1.Secret{ObjectMeta: meta}}
	account, request := &corev1.ServiceAccount{ObjectMeta: meta}, &authenticationv1.TokenRequest{}
	for _, object := range []kube.Object{&g.secret, account, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: meta.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "manager"}, {Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}},
	}} {
		bt.Must(r, g.api.Create(ctx, object))
	}
	bt.Must(r, g.api.SubResource("token").Create(ctx, account, request))

	address := freeAddress(r)
	cmd := exec.Command(testenv.Build(r, "./cmd/manager"), "gateway", "--secret", meta.Name, "--https-bind-address", address, "--log-level", "error")
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+g.api.managerLogin, "POD_NAMESPACE="+managerNamespace), os.Stderr
	bt.Must(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	bt.Eventually(r, "the gateway to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	bt.Must(r, g.api.Get(bt.Context(r), kube.ObjectKeyFromObject(&g.secret), &g.secret))
	g.pid, g.url, g.token = cmd.Process.Pid, "https://"+address, request.Status.Token
	return g
}

// addSession starts a bridge, and does for it what the manager would.
func (g *gatewayRig) addSession(i int) *bt.Bridge {
	r, podIP := g.r, fmt.Sprint("127.0.74.", i+1)
	session := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Namespace: managerNamespace, Name: fmt.Sprint(namePrefix, i)}}
	bt.Must(r, g.api.Create(context.Background(), session))
	b := bt.New(r, bt.Options{StandIn: true, Pod: true, Huge: true, Flags: []string{"--listen", fmt.Sprint(podIP, ":", v1alpha1.BridgePort)}})
	b.Credentials.Write(podspec.GatewayDigestsFile, identity.Key(g.secret.Data[identity.SecretKey]).Digests(session.UID))
	b.Start()
	b.AwaitPi()
	session.Status.Gateway = &v1alpha1.GatewayStatus{PodIP: podIP, ServerName: "localhost", CA: string(b.Credentials.CA)}
	session.Status.Conditions = []metav1.Condition{{
		Type: v1alpha1.ConditionReachable, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonConnected, LastTransitionTime: metav1.Now(),
	}}
	bt.Must(r, g.api.Status().Update(context.Background(), session))
	return b
}

func (g *gatewayRig) client(i int) *client.Client {
	token := func() (string, error) { return g.token, nil }
	return measure.Must(client.FromGateway(g.url, managerNamespace, fmt.Sprint(namePrefix, i), token, g.secret.Data[corev1.TLSCertKey]))(g.r)
}
