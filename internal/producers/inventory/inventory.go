// Package inventory knows which clusters there are, and the way to each, as both
// change: from a kubeconfig or a folder of them, and from the Secrets of Argo CD
// and Cluster API.
package inventory

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/adapters/signin"
	"github.com/rollcall/rollcall/internal/retry"
)

// rereadEvery is how often files are compared with what they held. Notices from
// the kernel would miss a mounted Secret's links, and network file systems.
const rereadEvery = 4 * time.Second

// Options say where clusters come from.
type Options struct {
	Selection kube.Selection
	// Discovery, if set, returns what to discover through one of the kubeconfig's clusters.
	Discovery func(cluster string) Discovery
	// Only, if set, drops the clusters of other names, wherever they come from.
	Only []string
	// Alone says that the process has its stream to itself. Only then does the
	// kubeconfig's path say which of the stream's clusters came from it.
	Alone bool
	// Previous is the inventory of the settings before a reload, if any.
	Previous *Inventory
}

// Inventory is the clusters of one process. It is safe for concurrent use.
type Inventory struct {
	opts       Options
	kubeconfig *kube.Kubeconfig
	managers   []*manager
	// former are the kubeconfig's clusters before a reload.
	former []string
	// answered says that each manager has been listed, or has failed.
	answered atomic.Bool

	mu       sync.Mutex
	listing  kube.Listing
	byName   map[string]kube.Context
	problems []error
}

// Open reads the kubeconfig. It makes no request, so clusters are discovered only
// once the inventory runs.
func Open(opts Options) (*Inventory, error) {
	i := &Inventory{opts: opts}
	previous := opts.Previous
	i.opts.Previous = nil // or every reload would keep all earlier ones in memory
	if previous != nil {
		for _, c := range previous.kubeconfig.Contexts() {
			i.former = append(i.former, c.Name)
		}
	}
	var err error
	if previous != nil && reflect.DeepEqual(previous.kubeconfig.Selection, opts.Selection) {
		i.kubeconfig = previous.kubeconfig // it remembers which context was current
	} else if i.kubeconfig, err = kube.OpenKubeconfig(opts.Selection, signin.ReplaceMissingPlugin); err != nil {
		return nil, err
	}
	for _, c := range i.Contexts() {
		if opts.Discovery != nil {
			i.managers = append(i.managers, newManagers(c, opts.Discovery(c.Name))...)
		}
	}
	i.update(i.kubeconfig.Problems())
	return i, nil
}

// Contexts returns the kubeconfig's clusters, whatever [Options.Only] says.
func (i *Inventory) Contexts() []kube.Context {
	contexts := i.kubeconfig.Contexts()
	for n, c := range contexts {
		contexts[n] = i.followed(c)
	}
	return contexts
}

func (i *Inventory) followed(c kube.Context) kube.Context {
	return c.Follow(func() (kube.Context, bool) { return i.Find(c.Name) })
}

// Listing returns the clusters as they are now.
func (i *Inventory) Listing() kube.Listing {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.listing
}

// Find returns the cluster of this name.
func (i *Inventory) Find(name string) (kube.Context, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	c, ok := i.byName[name]
	return c, ok
}

// Problems returns why files or managers cannot be read.
func (i *Inventory) Problems() []error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.problems
}

// Run follows changes until ctx ends. It retries every failure.
func (i *Inventory) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	changed := make(chan struct{}, 1)
	for _, m := range i.managers {
		running.Go(func() { m.run(ctx, changed) })
	}
	var logged []string
	for {
		folderErr := i.kubeconfig.Reread()
		problems := i.kubeconfig.Problems()
		if folderErr != nil {
			problems = append(problems, folderErr)
		}
		i.update(problems)
		logged = logNew(ctx, i.Problems(), logged)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(kube.UntilTick(rereadEvery)):
		}
	}
}

// logNew logs the problems that were not logged before, and returns all.
func logNew(ctx context.Context, problems []error, logged []string) (all []string) {
	for _, problem := range problems {
		if !slices.Contains(logged, problem.Error()) {
			zerolog.Ctx(ctx).Warn().Err(problem).Msg("cannot read a source of clusters; keeping those that it had")
		}
		all = append(all, problem.Error())
	}
	return all
}

// discoveryTime is how long a manager's first answer is waited for.
const discoveryTime = 20 * time.Second

// AwaitManagers returns once a running inventory has had a first answer from each
// manager, or has waited long enough.
func (i *Inventory) AwaitManagers(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, discoveryTime)
	defer stop()
	for !i.answered.Load() && ctx.Err() == nil {
		retry.Sleep(ctx, 20*time.Millisecond)
	}
}

// Discover runs the inventory only until the managers have answered.
func (i *Inventory) Discover(ctx context.Context) {
	if i.answered.Load() {
		return
	}
	running, stop := context.WithCancel(zerolog.Nop().WithContext(ctx)) // the caller reports the problems
	var done sync.WaitGroup
	done.Go(func() { _ = i.Run(running) }) // it returns no error
	i.AwaitManagers(ctx)
	stop()
	done.Wait()

	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.answered.Load() {
		i.problems = append(i.problems, fmt.Errorf("--discover got no answer within %s", discoveryTime))
	}
}

// update joins all sources. Of two clusters with one name, the kubeconfig's wins,
// and then that of the first manager. The other only adds its labels.
func (i *Inventory) update(problems []error) {
	listing := kube.Listing{Former: i.former}
	all := i.kubeconfig.Contexts()
	if origin := i.kubeconfigOrigin(); origin != "" {
		for n := range all {
			all[n].Origin = origin
		}
		if len(problems) == 0 {
			listing.Complete = append(listing.Complete, origin)
		}
	}
	answered := true
	for _, m := range i.managers {
		found := m.outcome()
		answered = answered && found.answered()
		all = append(all, found.clusters...)
		if found.err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", m.origin, found.err))
		} else if found.listed {
			listing.Complete = append(listing.Complete, m.origin)
		}
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	byName := map[string]kube.Context{}
	var names []string
	for _, c := range all {
		if first, taken := byName[c.Name]; taken {
			first.Labels = labels.Merge(c.Labels, first.Labels)
			byName[c.Name] = first
			continue
		}
		if old := i.byName[c.Name]; c.Err != nil && old.Config != nil && old.Origin == c.Origin {
			problems = append(problems, c.Err)
			c.Config, c.Err = old.Config, nil // a bad edit must not end a watch that works
		}
		byName[c.Name] = i.followed(c)
		names = append(names, c.Name)
	}
	for _, name := range names {
		if len(i.opts.Only) == 0 || slices.Contains(i.opts.Only, name) {
			listing.Clusters = append(listing.Clusters, byName[name])
		}
	}
	i.listing, i.byName, i.problems = listing, byName, problems
	i.answered.Store(answered)
}

// kubeconfigOrigin is empty unless a cluster that came from this kubeconfig, and
// is not in it now, must have been taken out.
func (i *Inventory) kubeconfigOrigin() string {
	s := i.kubeconfig.Selection
	everything := (s.AllContexts || i.kubeconfig.Folder) && len(s.Contexts) == 0 && len(s.Only) == 0 && s.ClusterName == ""
	path, err := filepath.Abs(s.Kubeconfig)
	if !i.opts.Alone || !everything || s.Kubeconfig == "" || err != nil {
		return ""
	}
	return "kubeconfig " + path
}

// Several reports whether the kubeconfig has several clusters, or is a folder.
func (i *Inventory) Several() bool { return i.kubeconfig.Folder || len(i.kubeconfig.Contexts()) > 1 }
