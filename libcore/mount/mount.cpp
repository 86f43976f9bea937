#include "mount/mount.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <csignal>

#include "mount/fuse_operations.hpp"
#include "store/bundle_file.hpp"

namespace sf {
namespace {

/// A mount that follows is told of changes. This bounds how long one that it missed stays hidden.
constexpr double following_timeout = 60;
constexpr double pinned_timeout = 1e9;

/// Runs a step on a thread of its own: at intervals, when woken, and when a watched bundle has had a commit.
class Chore {
 public:
  Chore(double seconds, const std::string& watched, Observer& observer, const std::function<void()>& step)
      : watched_name_{name_of(watched)},
        wake_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "event"},
        changes_{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "inotify"} {
    if (!wake_) throw IoError{"create", "an event", errno};
    // The interval covers for a watch that cannot be had, as on NFS.
    if (!watched.empty())
      ::inotify_add_watch(changes_.descriptor(), directory_of(watched).c_str(), IN_DELETE | IN_MOVED_TO);
    thread_ = std::thread{
        [=, this, &observer] { run(static_cast<int>(std::min(seconds, 1e6) * 1000), observer, step); }};
  }
  Chore(const Chore&) = delete;
  ~Chore() {
    stopping_ = true;
    wake();
    thread_.join();
  }

  void wake() const { ::eventfd_write(wake_.descriptor(), 1); }

 private:
  /// A commit ends when the bundle's journal goes, or when another file takes the bundle's name.
  void wait(std::chrono::milliseconds interval) const {
    const auto deadline = std::chrono::steady_clock::now() + interval;
    for (bool is_due = false; !is_due;) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      std::array<pollfd, 2> sources{{{wake_.descriptor(), POLLIN, 0}, {changes_.descriptor(), POLLIN, 0}}};
      is_due =
          left.count() <= 0 || ::poll(sources.data(), sources.size(), static_cast<int>(left.count())) <= 0;
      eventfd_t count = 0;
      is_due |= ::eventfd_read(wake_.descriptor(), &count) == 0;
      std::array<char, 4096> events;
      for (ssize_t length = 0; (length = ::read(changes_.descriptor(), events.data(), events.size())) > 0;)
        is_due |= std::string_view{events.data(), static_cast<size_t>(length)}.contains(watched_name_);
    }
  }

  void run(int milliseconds, Observer& observer, const std::function<void()>& step) {
    // Signals must interrupt libfuse's own thread.
    sigset_t all;
    ::sigfillset(&all);
    ::sigdelset(&all, SIGBUS);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (std::string last_fault;;) {
      wait(std::chrono::milliseconds{milliseconds});
      if (stopping_) return;
      try {
        step();
        last_fault.clear();
      } catch (const std::exception& error) {
        if (std::exchange(last_fault, error.what()) != error.what()) observer.note(last_fault);
      }
    }
  }

  std::string watched_name_;
  File wake_;
  File changes_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

/// A purge is the only thing that changes a pinned version. The kernel then forgets all beneath the root.
class PurgeWatch {
 public:
  explicit PurgeWatch(FileSystem& tree) : tree_{tree}, last_{tree.store().read(last_purge).txn} {}

  void look(const std::function<void(const Staleness&)>& invalidate) {
    if (!std::exchange(has_listed_, true)) {
      for (auto page = tree_.children({}, "", 4096); !page.empty();
           page = tree_.children({}, page.back().name, 4096)) {
        for (const Child& child : page) top_names_.add_record(child.name);
      }
    }
    if (const TxnId purge = tree_.store().read(last_purge).txn; std::exchange(last_, purge) == purge) return;
    tree_.store().storage().forget();
    for (SpillBuffer::RecordReader names = top_names_.records(); const auto name = names.next();)
      invalidate({{}, std::string{*name}});
  }

 private:
  FileSystem& tree_;
  TxnId last_;
  bool has_listed_ = false;
  SpillBuffer top_names_;
};

class Session {
 public:
  Session(const MountRequest& request, const std::string& source, FuseContext& context) {
    std::string options =
        concat("-odefault_permissions,noatime,subtype=sftools", request.writable ? "" : ",ro",
               request.allow_other ? ",allow_other" : "", request.no_exec ? ",noexec" : "", ",fsname=");
    for (const char letter : source)
      options += letter == ',' || letter == '\\' ? concat('\\', letter) : concat(letter);
    std::string program = "sfmount";
    std::array<char*, 2> words{program.data(), options.data()};
    fuse_args arguments{words.size(), words.data(), 0};
    const fuse_lowlevel_ops operations = fuse_operations(request.writable);
    session_.reset(fuse_session_new(&arguments, &operations, sizeof operations, &context));
    fuse_opt_free_args(&arguments);
    if (!session_ || fuse_session_mount(session_.get(), request.mount_point.c_str()) != 0) {
      throw Error{request.mount_point,
                  ": cannot mount; FUSE needs /dev/fuse, and fusermount3 unless this runs as root"};
    }
    fuse_set_signal_handlers(session_.get());
  }
  Session(const Session&) = delete;
  ~Session() { unmount(); }

  void serve(unsigned threads) {
    const std::unique_ptr<fuse_loop_config, decltype(&fuse_loop_cfg_destroy)> config{fuse_loop_cfg_create(),
                                                                                     fuse_loop_cfg_destroy};
    // Requests that wait for a merge must leave threads for those that read.
    fuse_loop_cfg_set_max_threads(config.get(), threads != 0 ? threads : 64);
    if (const int result = fuse_session_loop_mt(session_.get(), config.get()); result < 0)
      throw IoError{"serve", "the mount", -result};
  }

  void unmount() {
    if (!std::exchange(mounted_, false)) return;
    fuse_remove_signal_handlers(session_.get());
    fuse_session_unmount(session_.get());
  }

  void invalidate(const Staleness& stale) {
    if (fuse_session_exited(session_.get()) != 0) return;
    if (stale.name.empty()) {
      fuse_lowlevel_notify_inval_inode(session_.get(), stale.node.value, -1, 0);
    } else {
      fuse_lowlevel_notify_inval_entry(session_.get(), stale.node.value, stale.name.data(),
                                       stale.name.size());
    }
  }

 private:
  std::unique_ptr<fuse_session, decltype(&fuse_session_destroy)> session_{nullptr, fuse_session_destroy};

  bool mounted_ = true;
};

void check_mount_point(Store& store, const std::string& mount_point) {
  if (const auto status = status_if_exists(mount_point); !status || !S_ISDIR(status->st_mode))
    throw IoError{"mount", mount_point, status ? ENOTDIR : ENOENT};
  for (const std::string& own : {store.path(), store.is_remote() ? store.path() : store.storage().location(),
                                 temporary_directory(), store.address().cache.directory}) {
    if (!own.empty() && (mount_point == "/" || is_within(resolved_path(own), mount_point))) {
      throw Error{mount_point, ": mounting here would hide ", own, ", which the mount needs"};
    }
  }
}

}  // namespace

void mount(Store& store, const MountRequest& request, Observer& observer) {
  check_mount_point(store, request.mount_point);
  const bool follows = request.version.empty();
  FileSystem tree{store, request.version};
  std::optional<FileSystemEditor> editor;
  if (request.writable) editor.emplace(tree, request.content, observer);
  {
    FuseContext context{tree, editor ? &*editor : nullptr, observer,
                        follows ? following_timeout : pinned_timeout, request.on_ready};
    // Looking for a list costs a request for each file that is not the reader's own.
    context.has_access_lists = request.writable || request.allow_other || tree.has_access_lists();
    Session session{request, store.name(), context};
    PurgeWatch purges{tree};
    std::optional<Chore> follower;
    std::optional<Chore> merger;
    if (follows) {
      follower.emplace(store.is_remote() ? 1 : 0.25, store.path(), observer, [&] {
        for (const Staleness& stale : tree.follow_bundle()) session.invalidate(stale);
        // An open descriptor would keep the space of a deleted aggregate.
        store.storage().forget();
        // Writers that use the default location keep this very bundle current.
        if (store.uses_default_location()) return;
        store.follow();
        for (const Staleness& stale : tree.follow_bundle()) session.invalidate(stale);
      });
    } else {
      follower
          .emplace(1, store.path(), observer,
                   [&] { purges.look(std::bind_front(&Session::invalidate, &session)); })
          .wake();
    }
    if (editor) {
      merger.emplace(request.merge_seconds, "", observer, [&] { editor->merge(); });
      context.merge_soon = [&] { merger->wake(); };
    }
    session.serve(request.threads);
    if (editor) editor->close_for_changes();
    // The follower may be waiting in the kernel for a request that nobody serves any more.
    session.unmount();
  }
  if (editor) editor->merge_last();
}

}  // namespace sf
