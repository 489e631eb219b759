package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/internal/kube"
)

// fromCluster completes with what list gives, and with nothing if it fails: a shell has no room for an error.
func (a *app) fromCluster(cmd *cobra.Command, list func(context.Context, *kube.Cluster) []cobra.Completion) ([]cobra.Completion, cobra.ShellCompDirective) {
	cluster, err := a.cluster()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), optionalTimeout)
	defer cancel()
	return list(ctx, cluster), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeSession(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.fromCluster(cmd, func(ctx context.Context, cluster *kube.Cluster) (names []cobra.Completion) {
		if sessions, err := cluster.Sessions().List(ctx, metav1.ListOptions{}); err == nil {
			for _, session := range sessions.Items {
				names = append(names, session.Name)
			}
		}
		return names
	})
}

func (a *app) completeNamespace(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return a.fromCluster(cmd, func(ctx context.Context, cluster *kube.Cluster) (names []cobra.Completion) {
		var namespaces corev1.NamespaceList
		_ = cluster.REST().Get().Resource("namespaces").Do(ctx).Into(&namespaces)
		for _, namespace := range namespaces.Items {
			names = append(names, namespace.Name)
		}
		return names
	})
}

func (a *app) completeContext(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, _ := a.kube.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeSessionAndFile(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 || a.dir != "" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.completeSession(cmd, args, prefix)
}
