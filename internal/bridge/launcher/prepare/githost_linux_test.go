package prepare

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pi-operator/pi-operator/internal/bridge/gitproxy"
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
	"github.com/pi-operator/pi-operator/test/gitserver"
)

// hostScript makes repositories in the volume's folder made, and publishes them on the host.
const hostScript = `
	export GIT_CONFIG_PARAMETERS="'protocol.file.allow=always' 'user.name=test' 'user.email=test@example.com'"
	mkdir -p made; cd made
	new() { git init -q -b main $1; git -C $1 remote add origin $HOST/$1.git; git init -q --bare -b main $HOST/$1.git; echo $1 >$1/which; save $1; }
	save() { git -C $1 add .; git -C $1 commit -qm save; git -C $1 push -q origin main; }
	nest() { git -C $1 submodule -q add ../$2.git $3; save $1; }
`

// hosted is a volume whose git reaches a real server by way of the proxy in keys.
type hosted struct {
	*volume
	server *gitserver.Server
	ssh    gitserver.SSH
	// base is the URL of the server's folder of repositories.
	base string

	mu sync.Mutex
	// shown has all that the proxy has logged and answered.
	shown bytes.Buffer
}

func (h *hosted) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.shown.Write(data)
}

// overHTTP and overSSH write the Secret as an editor on Windows would.
func overHTTP(t *testing.T) *hosted {
	h := &hosted{volume: newVolume(t), server: gitserver.New(t)}
	h.base = h.server.URL
	h.env = append(h.env, "HOST="+h.server.Dir)
	h.write("secret/username", "\ufeff"+gitserver.Username+"\r\n")
	h.write("secret/password", gitserver.Password+"\r\n")
	return h
}

func overSSH(t *testing.T, settings string) *hosted {
	h := overHTTP(t)
	h.sh(`rm secret/*`)
	h.ssh = h.server.ServeSSH(settings)
	h.base = h.ssh.URL
	h.write("secret/ssh-privatekey", strings.TrimSpace(strings.ReplaceAll(h.ssh.PrivateKey, "\n", "\r\n")))
	h.write("secret/known_hosts", "\ufeff"+strings.ReplaceAll(h.ssh.KnownHosts, "\n", "\r\n"))
	return h
}

// overEach runs a test for each way to a host. Unless it is told otherwise, sshd keeps git to its first protocol.
func overEach(t *testing.T, test func(h *hosted)) {
	t.Parallel()
	t.Run("HTTP", func(t *testing.T) { test(overHTTP(t)) })
	t.Run("SSH", func(t *testing.T) { test(overSSH(t, "AcceptEnv GIT_PROTOCOL")) })
	t.Run("SSH with the first protocol", func(t *testing.T) { test(overSSH(t, "")) })
}

// startKeys starts a proxy for the repository, as a new pod does.
func (h *hosted) startKeys(repository, ref string, push ...string) {
	route := podspec.GitRoute{URL: h.base + repository, Ref: ref, Push: push, CredentialsDir: h.path("secret")}
	logs := slog.NewTextHandler(h, nil)
	keys := httptest.NewUnstartedServer(gitproxy.New(route, http.DefaultTransport, slog.New(logs)))
	keys.Config.ErrorLog = slog.NewLogLogger(logs, slog.LevelError)
	keys.Start()
	h.Cleanup(func() {
		keys.Close()
		h.wantNotShown("panic serving")
	})
	witness := httptest.NewServer(&httputil.ReverseProxy{
		Director: func(r *http.Request) { r.URL.Scheme, r.URL.Host = "http", keys.Listener.Addr().String() },
		ModifyResponse: func(r *http.Response) error {
			dump, err := httputil.DumpResponse(r, true)
			_, _ = h.Write(dump)
			return err
		},
	})
	h.Cleanup(witness.Close)
	h.spec.Git = &podspec.Git{URL: route.URL, Ref: ref, KeysURL: witness.URL, Dir: h.path("workspace")}
	h.env = append(h.env, GitEnvironment(h.spec.Git, func(string) string { return "" })...)
}

// refused expects a script to fail, and to say why.
func (h *hosted) refused(script, why string) {
	h.Helper()
	if err := h.Run(h.Context(), []string{"sh", "-ec", script}, nil); err == nil || !strings.Contains(err.Error(), why) {
		h.Fatalf("%s: got %v, want a failure with %q", script, err, why)
	}
}

func (h *hosted) wantNoLeak(password string) {
	h.Helper()
	h.wantNotShown(password, base64.StdEncoding.EncodeToString([]byte(gitserver.Username+":"+password)), "PRIVATE KEY")
}

func (h *hosted) wantNotShown(texts ...string) {
	h.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, text := range texts {
		if strings.Contains(h.shown.String()+h.log.String(), text) {
			h.Errorf("an answer or a log holds %q", text)
		}
	}
}

func TestAToolFetchesAndPushesOnlyTheListedBranches(t *testing.T) {
	overEach(t, func(h *hosted) {
		h.sh(hostScript + `new shop; git -C $HOST/shop.git config receive.advertisePushOptions true`)
		h.startKeys("/shop.git", "", "pi/*", "fix")
		h.prepare(cloneStep)
		h.want("workspace/which", "shop")
		h.sh(`test "$(git -C workspace config remote.origin.url)" = ` + h.spec.Git.URL)

		// So many commits of its own make git negotiate in several compressed requests.
		h.sh(`cd workspace; for i in $(seq 70); do printf 'commit refs/heads/long\ncommitter a <a@b> %s +0000\ndata 0\n' $((4000000000+i)); done | git fast-import --quiet`)
		h.sh(hostScript + `echo later >shop/which; save shop`)
		h.sh(`cd workspace; git pull -q --ff-only`)
		h.want("workspace/which", "later")

		// Git sends a pack of this size in chunks, after an empty push.
		h.sh(`cd workspace; head -c 1500000 /dev/urandom >large; git add .; git commit -qm large; git tag pi/v1`)
		for _, refspec := range []string{"HEAD:main", "HEAD:fixes", ":main", "pi/v1", "HEAD:refs/for/pi/a", "HEAD:refs/heads/pi/a HEAD:main"} {
			h.refused(`git -C workspace push origin `+refspec, "spec.workspace.git.push allows only these branches: pi/*, fix")
		}
		h.refused(`git -C workspace push -o merge_request.auto_merge origin HEAD:fix`, "may not push with options")
		h.sh(`cd workspace; git push -q origin HEAD:refs/heads/pi/deep/name HEAD:fix; git push -q origin :fix`)
		h.sh(`git clone -q --depth 1 ` + h.spec.Git.URL + ` shallow; git -C shallow push -q origin HEAD:refs/heads/pi/shallow`)
		h.sh(`git -C $HOST/shop.git for-each-ref --format='%(refname):%(subject)' | xargs >refs`)
		h.want("refs", "refs/heads/main:save refs/heads/pi/deep/name:large refs/heads/pi/shallow:save")

		h.startKeys("/shop.git", "")
		h.refused(`git -C workspace push origin HEAD:refs/heads/pi/b`, "may not push; list its branches in spec.workspace.git.push")
		h.wantNoLeak(gitserver.Password)
	})
}

func TestTheCredentialReachesSubmodulesAndNoOtherRepository(t *testing.T) {
	overEach(t, func(h *hosted) {
		h.sh(hostScript + `new inner; new lib; new shop; new payroll; nest lib inner inner; nest shop lib deps/lib
			echo later >lib/which; save lib; git -C shop push -q origin main:pi/work
			git -C $HOST/shop.git config uploadpack.allowFilter true`)
		h.startKeys("/shop.git", "pi/work", "pi/*")
		h.prepare(cloneStep)
		h.want("workspace/deps/lib/which", "lib")
		h.want("workspace/deps/lib/inner/which", "inner")
		h.refused(`git -C workspace/deps/lib push origin HEAD:refs/heads/pi/a`, "may fetch a submodule, but not push to it")

		// A tool can name any repository in the workspace, and on the very branch that the spec asks for.
		h.sh(`cd workspace; git config -f .gitmodules submodule.x.url ../payroll.git; git commit -qam more; git push -q`)
		h.sh(`git -C $HOST/shop.git update-ref refs/pull/1/head pi/work`)
		why := "only for spec.workspace.git.url and its submodules"
		if h.ssh.URL == "" {
			why = "could not read Username"
		}
		for _, ref := range []string{"refs/pull/1/head", "pi/work"} {
			h.startKeys("/shop.git", ref, "pi/*")
			h.refused(`git ls-remote `+h.base+`/payroll.git`, why)
		}
		h.refused(`git ls-remote `+h.base+`/shop.git/%2e%2e/payroll.git`, why)
		if slices.ContainsFunc(h.server.Authorized(), func(path string) bool { return strings.Contains(path, "payroll") }) {
			h.Fatalf("the credential went to %v", h.server.Authorized())
		}
		h.sh(`git -C workspace/deps/lib/inner fetch -q`)

		// Where the session can't have written that ref, its word counts.
		h.startKeys("/shop.git", "refs/pull/1/head")
		h.sh(`git ls-remote ` + h.base + `/payroll.git`)
	})
}

func TestLFSFilesPassBothWaysWithoutTheirCredential(t *testing.T) {
	t.Parallel()
	test := func(h *hosted) {
		h.sh(hostScript + `new shop`)
		h.startKeys("/shop.git", "", "pi/*")
		h.prepare(cloneStep)
		h.sh(`cd workspace; git lfs install --local; git lfs track '*.bin'; echo large >a.bin; git add .; git commit -qm large
			git push -q origin HEAD:refs/heads/pi/large; cd ..; rm -rf workspace`)

		h.startKeys("/shop.git", "pi/large")
		h.prepare(cloneStep)
		h.want("workspace/a.bin", "large")
		h.refused(`cd workspace; git lfs push --all origin`, "may not push")
		h.wantNoLeak(gitserver.Password)
	}
	t.Run("HTTP", func(t *testing.T) { test(overHTTP(t)) })
	t.Run("SSH", func(t *testing.T) { test(overSSH(t, "")) })
}

func TestOtherRepositoriesOnTheHostAreReachedAsWithoutKeys(t *testing.T) {
	h := overHTTP(t)
	h.sh(hostScript + `new shop; new public; new mine`)
	h.startKeys("/shop.git", "")
	h.sh(`git clone -q ` + h.base + `/public.git`)
	if slices.ContainsFunc(h.server.Authorized(), func(path string) bool { return strings.HasPrefix(path, "/public") }) {
		t.Fatalf("the credential went to %v", h.server.Authorized())
	}
	h.write("login", "username="+gitserver.Username+"\npassword="+gitserver.Password+"\n")
	h.sh(`git -c "credential.` + h.base + `.helper=!cat $PWD/login #" clone -q ` + h.base + `/mine.git`)
	h.want("mine/which", "mine")
}

func TestAPasswordFollowsARedirectOnlyWithinItsHost(t *testing.T) {
	h := overHTTP(t)
	h.sh(hostScript + `new shop; new public`)
	h.startKeys("/moved/shop", "", "fix")
	h.prepare(cloneStep)
	h.sh(`git -C workspace push -q origin HEAD:fix; git -C $HOST/shop.git rev-parse fix; rm -rf workspace`)

	before := len(h.server.Authorized())
	other := httptest.NewServer(http.RedirectHandler(h.base+"/public.git/info/refs?service=git-upload-pack", http.StatusFound))
	defer other.Close()
	h.base = other.URL
	h.startKeys("", "")
	h.prepare(cloneStep)
	h.want("workspace/which", "public")
	if sent := h.server.Authorized()[before:]; len(sent) > 0 {
		t.Fatalf("another host's password went to %v", sent)
	}
}

func TestARepositoryOfPlainFilesIsClonedWithAPasswordPastAProxy(t *testing.T) {
	h := overHTTP(t)
	h.sh(hostScript + `new shop; git -C $HOST/shop.git update-server-info`)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitserver.Password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(h.server.Dir)).ServeHTTP(w, r)
	}))
	defer files.Close()
	h.base, h.env = files.URL, append(h.env, "no_proxy=", "http_proxy=http://"+deadAddress(h.volume))
	h.startKeys("/shop.git", "")
	h.prepare(cloneStep)
	h.want("workspace/which", "shop")
}

func TestAWrongPasswordIsNamedAndANewOneNeedsNoRestart(t *testing.T) {
	h := overHTTP(t)
	h.sh(hostScript + `new shop`)
	h.startKeys("/shop.git", "")
	h.sh(`rm secret/password`)
	h.fail(link.StageWorkspace, "username and password")
	h.write("secret/password", "an-old-token")
	h.fail(link.StageWorkspace, "Authentication failed")
	h.wantNoLeak("an-old-token")
	h.write("secret/password", gitserver.Password)
	h.prepare(cloneStep)
	h.sh(`rm secret/*`)
	h.prepare()
}

func TestAnSSHHostIsCheckedAndEachFaultIsNamed(t *testing.T) {
	h := overSSH(t, "")
	h.startKeys("/missing.git", "")
	h.fail(link.StageWorkspace, "does not appear to be a git repository")
	strangersKey, stranger := h.server.NewKey()
	h.write("secret/ssh-privatekey", strangersKey)
	h.fail(link.StageWorkspace, "unable to authenticate")
	h.write("secret/known_hosts", knownhosts.Line([]string{h.ssh.Address}, stranger))
	h.fail(link.StageWorkspace, "key mismatch")
	h.sh(`rm secret/known_hosts`)
	h.fail(link.StageWorkspace, "ssh-keyscan")
	h.sh(`rm secret/*`)
	h.fail(link.StageWorkspace, "gone or empty")

	h.write("secret/ssh-privatekey", strangersKey)
	h.write("secret/known_hosts", h.ssh.KnownHosts)
	h.base = "ssh://git@" + deadAddress(h.volume)
	h.startKeys("/shop.git", "")
	h.fail(link.StageWorkspace, "spec.network.to")
}

func TestKnownHostsAreReadAsOpenSSHReadsThem(t *testing.T) {
	h := overHTTP(t)
	h.sh(`rm secret/*; ssh-keygen -q -N '' -t ed25519 -f authority; ssh-keygen -q -N '' -t ecdsa -b 384 -f host
		ssh-keygen -q -s authority -h -I host -n localhost host.pub`)
	h.ssh = h.server.ServeSSH("HostKey " + h.path("host") + "\nHostCertificate " + h.path("host-cert.pub"))
	h.base = strings.Replace(h.ssh.URL, "127.0.0.1", "localhost", 1)
	h.write("secret/ssh-privatekey", h.ssh.PrivateKey)
	h.sh(hostScript + `new shop`)
	h.startKeys("/shop.git", "")

	_, port, _ := net.SplitHostPort(h.ssh.Address)
	_, stranger := h.server.NewKey()
	authority, err := os.ReadFile(h.path("authority.pub"))
	h.check(err)
	host, err := os.ReadFile(h.path("host.pub"))
	h.check(err)
	fill := strings.NewReplacer("PORT", port, "AUTHORITY", string(authority), "KEY", string(host),
		"STRANGER", string(ssh.MarshalAuthorizedKey(stranger)), "HASHED", knownhosts.HashHostname("localhost"))
	for knownHosts, refusal := range map[string]string{
		"@cert-authority [localhost]:PORT AUTHORITY": "",
		"@cert-authority local* AUTHORITY":           "",
		"@cert-authority * STRANGER localhost KEY":   "",
		"LocalHost KEY": "",
		"HASHED KEY":    "",
		"old 1024 35 1234\n[odd STRANGER localhost KEY": "",
		"@cert-authority * STRANGER":                    "no authorities",
		"@cert-authority * AUTHORITY @revoked * KEY":    "revoked",
		"[localhost]:PORT STRANGER localhost KEY":       "key mismatch",
		"[localhost]:1 KEY":                             "handshake failed",
		"# A comment.\nlocalhost ssh-ed25519 cut-short": "line 2 of known_hosts",
	} {
		t.Log(knownHosts)
		h.write("secret/known_hosts", fill.Replace(knownHosts))
		if refusal == "" {
			h.sh(`git ls-remote ` + h.spec.Git.URL)
		} else {
			h.refused(`git ls-remote `+h.spec.Git.URL, refusal)
		}
	}
}

// deadAddress refuses connections. Its port stays bound, so that no other test's server gets it.
func deadAddress(v *volume) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	v.check(err)
	v.Cleanup(func() { _ = syscall.Close(socket) })
	v.check(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	v.check(err)
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
}

func TestAHostThatTakesNoConnectionNamesTheFieldThatOpensIt(t *testing.T) {
	v := withRepository(t)
	v.env = append(v.env, "http_proxy=", "https_proxy=", "HTTPS_PROXY=", "all_proxy=", "ALL_PROXY=")
	origin, dead := v.spec.Git.URL, deadAddress(v)
	for _, scheme := range []string{"git", "https"} {
		v.spec.Git.URL = scheme + "://" + dead + "/shop"
		v.fail(link.StageWorkspace, "spec.network.to")
	}
	v.sh(`git config --global url.` + origin + `.insteadOf ` + v.spec.Git.URL)
	v.prepare(cloneStep)
}

func TestACopyOfTheSecretThatAnEarlierReleaseLeftIsRemoved(t *testing.T) {
	v := newVolume(t)
	v.env = append(v.env, "TMPDIR="+v.path("home/tmp"))
	v.write("home/tmp/pi-operator-git-123/password", "hunter2")
	v.write("home/tmp/mine", "kept")
	v.prepare()
	if _, err := os.Stat(v.path("home/tmp/pi-operator-git-123")); err == nil {
		t.Fatal("the copy is still there")
	}
	v.want("home/tmp/mine", "kept")
}
