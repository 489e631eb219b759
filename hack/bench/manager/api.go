//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pi-operator/pi-operator/hack/bench/internal/apiclient"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// auditPolicy logs one line for each write that the manager tries, refused ones too. It leaves out leader
// election: a lease that is renewed every two seconds however many sessions there are, and its core/v1 Event.
// The controllers' Events are of events.k8s.io, and count.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, resources: [{group: coordination.k8s.io}, {group: "", resources: [events]}]}
  - {level: Metadata, users: [manager], verbs: [create, update, patch, delete, deletecollection]}
`

// apiServer is envtest's, with our CRDs.
type apiServer struct {
	kube.WithWatch
	r          *measure.Run
	etcd       string
	etcdClient *http.Client
	// These are files.
	auditLog, managerLogin string
}

func startAPIServer(r *measure.Run) *apiServer {
	log.SetLogger(logr.Discard())
	dir := r.TempDir()
	write := func(name string, text []byte) string {
		bt.Must(r, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		return filepath.Join(dir, name)
	}
	api := &apiServer{r: r, auditLog: write("audit.log", nil)}
	api.etcdClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	env := &envtest.Environment{
		BinaryAssetsDirectory:    filepath.Dir(testenv.Tool(r, "kube-apiserver")),
		CRDDirectoryPaths:        []string{testenv.Root(r, "config", "crd", "bases")},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: bt.Patience,
		ControlPlaneStopTimeout:  bt.Patience,
	}
	env.ControlPlane.GetAPIServer().Configure().
		Set("service-cluster-ip-range", "10.0.0.0/16").
		Set("audit-policy-file", write("audit.yaml", []byte(auditPolicy))).
		Set("audit-log-path", api.auditLog).
		Set("audit-log-maxsize", "100000")
	env.ControlPlane.Etcd = &envtest.Etcd{}
	env.ControlPlane.Etcd.Configure().Set("quota-backend-bytes", strconv.Itoa(8<<30))
	// The API server takes most of the machine, and so sets how long a run is. This spares it most collections.
	bt.Must(r, os.Setenv("GOGC", "400"))
	bt.Must(r, os.Setenv("GOMEMLIMIT", "10GiB"))
	admin := measure.Must(env.Start())(r)
	bt.Must(r, os.Unsetenv("GOGC"))
	bt.Must(r, os.Unsetenv("GOMEMLIMIT"))
	r.Cleanup(func() { _ = env.Stop() })
	api.WithWatch, api.etcd = apiclient.New(r, admin), env.ControlPlane.Etcd.URL.String()

	user := measure.Must(env.AddUser(envtest.User{Name: "manager"}, admin))(r)
	api.managerLogin = write("kubeconfig", measure.Must(user.KubeConfig())(r))
	api.grantRoles()
	return api
}

func (a *apiServer) grantRoles() {
	var role, election rbacv1.ClusterRole
	apiclient.ReadYAML(a.r, &role, "config", "rbac", "role.yaml")
	apiclient.ReadYAML(a.r, &election, "config", "rbac", "leader-election.yaml")
	role.Rules = append(role.Rules, election.Rules...)
	bt.Must(a.r, a.Create(context.Background(), &role))
	bt.Must(a.r, a.Create(context.Background(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "manager"}},
	}))
}

func (a *apiServer) managerWrites() int {
	return bytes.Count(measure.Must(os.ReadFile(a.auditLog))(a.r), []byte("\n"))
}

type storedObject struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// stored returns all that etcd holds, and so is for when that is little.
func (a *apiServer) stored(ctx context.Context) []storedObject {
	var found struct{ KVs []storedObject }
	bt.Must(a.r, a.callEtcd(ctx, "kv/range", map[string][]byte{"key": {0}, "range_end": {0}}, &found))
	return found.KVs
}

func (a *apiServer) store(ctx context.Context, objects []storedObject) error {
	// That many operations fit in one of etcd's transactions.
	for batch := range slices.Chunk(objects, 128) {
		var puts []map[string]storedObject
		for _, object := range batch {
			puts = append(puts, map[string]storedObject{"request_put": object})
		}
		if err := a.callEtcd(ctx, "kv/txn", map[string]any{"success": puts}, &struct{}{}); err != nil {
			return err
		}
	}
	return nil
}

// databaseBytes includes old revisions and free pages.
func (a *apiServer) databaseBytes(ctx context.Context) float64 {
	var status struct {
		DBSize int64 `json:"dbSize,string"`
	}
	bt.Must(a.r, a.callEtcd(ctx, "maintenance/status", struct{}{}, &status))
	return float64(status.DBSize)
}

func (a *apiServer) callEtcd(ctx context.Context, method string, question, into any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.etcd+"/v3/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	answer, err := a.etcdClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body, err = io.ReadAll(answer.Body)
	if err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd's %s: %s: %s", method, answer.Status, body)
	}
	return json.Unmarshal(body, into)
}
