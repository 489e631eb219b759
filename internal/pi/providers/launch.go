package providers

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// SplitWithLaunch splits the configuration together with what a writer adds to Pi's start. A writer may use the
// session's keys but not read them, so it fails if the launch would give one of them another address.
func (in Input) SplitWithLaunch(env map[string]string, args []string) (Result, error) {
	spec, err := Split(in)
	if err != nil || len(env)+len(args) == 0 {
		return spec, err
	}
	both := in
	both.Env = map[string]string{}
	maps.Copy(both.Env, in.Env)
	maps.Copy(both.Env, env)
	both.Args = slices.Concat(in.Args, args)
	whole, err := Split(both)
	if err != nil {
		return Result{}, err
	}
	// A proxy of the writer's could see git's credential.
	whole.GitProxy = spec.GitProxy
	var sessionKeys []string
	for _, route := range spec.Routes {
		sessionKeys = append(sessionKeys, route.secrets...)
	}
	isSessionKey := func(secret string) bool { return slices.Contains(sessionKeys, secret) }
	for id, route := range whole.Routes {
		if !slices.ContainsFunc(route.secrets, isSessionKey) {
			continue
		}
		if !slices.Equal(route.defaults, spec.Routes[id].defaults) || !reflect.DeepEqual(route.configured, spec.Routes[id].configured) {
			return Result{}, fmt.Errorf("the launch would send a key of the session's to another address, as the provider %q; "+
				"leave out what sets that address, or forward a key with it", id)
		}
		// Unlike the proxy for HTTPS, this one would see the key.
		whole.Proxy.HTTPProxy = spec.Proxy.HTTPProxy
	}
	return whole, nil
}

// SplitLaunch splits what a writer adds to Pi's start. Pi gets the result's Env and Args in place of env and args.
// Its Readable lists only what the writer brought, and its other fields are not set.
func (in Input) SplitLaunch(env map[string]string, args []string) (Result, error) {
	if len(env)+len(args) == 0 {
		return Result{}, nil
	}
	whole, err := in.SplitWithLaunch(env, args)
	if err != nil {
		return Result{}, err
	}
	launch := Result{Env: map[string]string{}, Args: whole.Args[len(in.Args):]}
	maps.Copy(launch.Env, env)
	maps.Copy(launch.Env, whole.Env)
	for _, r := range whole.Readable {
		fromArgs := len(args) > 0 && (r.Name == keyFlag || r.Name == inArguments)
		if env[r.Name] != "" || fromArgs {
			launch.Readable = append(launch.Readable, r)
		}
	}
	return launch, nil
}
