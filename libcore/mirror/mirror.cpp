#include "mirror/mirror.hpp"

#include "bundle/catalog.hpp"
#include "content/stored_content.hpp"
#include "extract/extractor.hpp"
#include "mirror/batch.hpp"
#include "mirror/evictor.hpp"
#include "mirror/renumbering.hpp"
#include "mirror/reserved_paths.hpp"
#include "mirror/target.hpp"
#include "store/bundle_file.hpp"
#include "tree/version.hpp"

namespace sf {
namespace {

constexpr size_t batch_size = 16384;

HistoryMark history_of(const Version& version) {
  return {version.txn(), version.read([&](Bundle& bundle) { return digest_of(bundle, version.txn()); })};
}

/// Brings the directory to one version. The ledger is committed before each rename that it foretells,
/// so that whatever a crash leaves on disk is known to be the mirror's own.
class MirrorRun final : public Observer {
 public:
  MirrorRun(MirrorTarget& target, const ReservedPaths& reserved, const Version& version, unsigned threads,
            Observer& observer)
      : target_{target},
        ledger_{target.ledger()},
        reserved_{reserved},
        version_{version},
        observer_{observer},

        pool_{threads} {}

  /// Returns whether all is in place.
  bool run(bool full) {
    join_history();
    Sorter deepest_first{24 * MiB, Sorter::Order::descending};
    Sorter parents_first{24 * MiB};
    Sorter left_out{MiB};
    bool has_work = false;
    collect_paths(full, [&](std::string_view path) {
      if (is_within(path, target_.stage())) return;
      if (reserved_.contains(path)) return left_out.add(path);
      has_work = true;
      deepest_first.add(path);
      parents_first.add(path);
      // Even if the path is in place: the run that put it there may have been killed before its end.
      target_.touch_directory(parent_of(path));
    });
    in_batches(left_out, [&](std::vector<std::string>& paths) { leave_out(paths); });
    // A run that is killed must not leave a ledger that calls a version complete, and knows of no other.
    if (has_work) ledger_.commit();
    Evictor evictor{target_, reserved_, version_, *this};
    in_batches(deepest_first, [&](std::vector<std::string>& paths) { evictor.evict(paths); });
    has_parked_ = target_.status_of(target_.stage()).has_value();
    in_batches(parents_first, [&](std::vector<std::string>& paths) {
      while (!paths.empty()) paths = place(paths);
    });
    target_.finish([&](const std::string& path) { failed(path, std::current_exception()); });
    // After a fault the next run looks at these paths again.
    if (!has_faults_) ledger_.set_complete_at(version_.txn());
    target_.commit();
    return !has_faults_;
  }

 private:
  struct Arrival {
    Entry entry;
    std::string staged;
    DiskMark replaced;
    /// Its checksums are known early for a file that is used again.
    DiskMark mark;
  };

  void skipped(std::string_view path, std::string_view cause) override {
    observer_.skipped(fault_at(path), cause);
  }
  void damaged(std::string_view path, std::string_view cause) override {
    observer_.damaged(fault_at(path), cause);
  }
  void note(std::string_view message) override { observer_.note(message); }
  void advance(uint64_t files, uint64_t bytes) override { observer_.advance(files, bytes); }

  /// The extractor knows only the names in the stage.
  std::string_view fault_at(std::string_view path) {
    has_faults_ = true;
    const auto staged = extracting_.find(std::string{path});
    return staged != extracting_.end() ? staged->second : path;
  }

  void join_history() {
    const std::optional<HistoryMark> known = ledger_.history();
    const bool is_ours = known && version_.read([&](Bundle& bundle) {
      return digest_of(bundle, known->txn) == known->digest;
    });
    if (!is_ours) renumber_ledger(target_, version_);
    // Up to the head, since the ledger may keep entries of a version later than the one that is asked for.
    ledger_.set_history(history_of(Version{version_.store()}));
  }

  void leave_out(const std::vector<std::string>& paths) {
    for (const std::optional<Entry>& wanted : version_.find_all(paths)) {
      if (wanted)
        skipped(wanted->path, "is left out: its name is that of a file of the store or of the mirror");
    }
    for (const std::string& path : paths) ledger_.erase(path);
  }

  void collect_paths(bool full, const std::function<void(std::string_view)>& add) {
    const TxnId done = ledger_.complete_at();
    const bool has_history = !full && done && version_.read([&](Bundle& bundle) {
      if (done > version_.txn() || done < bundle.state().retention.horizon || done < last_purge(bundle).txn)
        return false;
      // Up to the head, since a run that was interrupted may have gone that far.
      scan_changed_paths(bundle, done, bundle.state().head, add);
      return true;
    });
    if (has_history) return;
    ledger_.set_complete_at({});
    ledger_.scan_paths(add);
    version_.scan({}, Detail::path, [&](const Entry& entry) { add(entry.path); });
  }

  static void in_batches(Sorter& paths, const std::function<void(std::vector<std::string>&)>& step) {
    std::vector<std::string> batch;
    std::string last;
    while (const auto path = paths.next()) {
      if (std::exchange(last, *path) != *path) batch.push_back(last);
      if (batch.size() < batch_size) continue;
      step(batch);
      batch.clear();
    }
    step(batch);
  }

  /// Returns whether `path` is the mirror's own and has the content of `wanted`, whose metadata it then gets.
  bool refresh(const std::string& path, const MirrorTarget::Found& found, const Entry& wanted) {
    if (!found.own || found.is_outdated || found.own->entry.id != wanted.id ||
        !same_content(found.own->entry, wanted))
      return false;
    if (same_state(found.own->entry, wanted) && !wanted.is_directory()) return true;
    if (wanted.is_directory()) {
      target_.touch_directory(wanted.path);
    } else {
      Restorer::set_metadata(target_.open_parent(path), std::string{name_of(path)}, wanted, true);
    }
    Entry kept = wanted;
    kept.path = found.own->entry.path;
    ledger_.put(path, {kept, MirrorTarget::mark_of(target_.status_of(path).value_or(*found.status),
                                                   found.mark().checksums)});
    return true;
  }

  /// Gets `arrival.entry` into the stage without copying its content, if that can be done.
  bool reuse(Arrival& arrival) {
    const Entry& wanted = arrival.entry;
    const auto can_serve = [&](const std::string& path, const Entry* changed_to) {
      const MirrorTarget::Found found = target_.look_at(path, changed_to);
      if (!refresh(path, found, wanted)) return false;
      arrival.mark.checksums = found.mark().checksums;
      return true;
    };
    if (const std::string parked = target_.parking_place(wanted.id);
        has_parked_ && can_serve(parked, nullptr)) {
      arrival.staged = parked;
      return true;
    }
    if (wanted.is_directory()) {
      Restorer::create_special(target_.open_parent(arrival.staged), std::string{name_of(arrival.staged)},
                               wanted);
      return true;
    }
    if (!wanted.attributes.linked) return false;
    const std::string key = encode(wanted.id);
    const auto link_from = [&](const std::string& other) {
      if (reserved_.contains(other) || !can_serve(other, &wanted)) return false;
      target_.link(other, arrival.staged);
      target_.put_with_new_ctime(other, ledger_.find(other).value());
      good_names_.set(key, other);
      return true;
    };
    if (const auto known = good_names_.find(key); known && link_from(*known)) return true;
    return std::ranges::any_of(
        version_.read([&](Bundle& bundle) { return find_node(bundle, wanted.id, version_.txn()); }),
        link_from, &Entry::path);
  }

  /// Returns the paths that must wait until another name of their node is in place.
  std::vector<std::string> place(const std::vector<std::string>& paths) {
    std::vector<Arrival> arrivals;
    std::vector<std::string> later;
    IdSet<NodeId> arriving;
    ExtractPlan plan{target_.stage_on_disk(), {}, *this};
    std::optional<Extractor> extractor;
    for (const std::optional<Entry>& wanted : version_.find_all(paths)) {
      if (!wanted) continue;
      const std::string& path = wanted->path;
      guarded(*this, path, [&] {
        const MirrorTarget::Found found = target_.look_at(path, &*wanted);
        if (refresh(path, found, *wanted)) return;
        if (found.status && !found.own) {
          if (wanted->is_directory() && S_ISDIR(found.status->st_mode)) return;
          throw PathError{"is in the way: the mirror did not put it there, or it has been changed since"};
        }
        if (arriving.contains(wanted->id)) return later.push_back(path);
        Arrival arrival{
            *wanted, join_path(target_.stage(), concat("new-", run_name_, '-', ++staged_)),
            found.own ? MirrorTarget::mark_of(*found.status, found.mark().checksums) : DiskMark{}};
        if (!reuse(arrival)) {
          target_.open_parent(arrival.staged);
          if (!extractor) extractor.emplace(version_, pool_, plan, *this);
          Entry staged = *wanted;
          staged.path = name_of(arrival.staged);
          staged.attributes.linked = false;
          staged.born = {};
          extracting_[staged.path] = path;
          extractor->add(std::move(staged));
          arriving.insert(wanted->id);
        } else if (arrival.staged == target_.parking_place(wanted->id)) {
          arriving.insert(wanted->id);
        }
        arrivals.push_back(std::move(arrival));
      });
    }
    if (extractor) extractor->finish();
    extracting_.clear();
    move_in(arrivals);
    return later;
  }

  /// Gives each arrival its mark, and drops those that did not reach the stage.
  void mark_all(std::vector<Arrival>& arrivals) {
    version_.store().read([&](Bundle& bundle) {
      for (Arrival& arrival : arrivals) {
        if (arrival.entry.is_file() && !arrival.entry.attributes.origin && !arrival.mark.checksums)
          arrival.mark.checksums = find_checksums(version_.chunks(), bundle, arrival.entry);
      }
    });
    for (Arrival& arrival : arrivals) {
      guarded(*this, arrival.entry.path, [&] {
        const std::optional<struct stat> status = target_.status_of(arrival.staged);
        if (!status) return;
        std::optional<ContentChecksums>& checksums = arrival.mark.checksums;
        if (arrival.entry.is_file() && !checksums) checksums = target_.checksums_of(arrival.staged);
        arrival.mark = MirrorTarget::mark_of(*status, std::move(checksums));
        // It can be edited under its other names, so only reading it will vouch for a ctime.
        if (arrival.entry.attributes.linked) arrival.mark.ctime = {};
      });
    }
    std::erase_if(arrivals, [](const Arrival& arrival) { return arrival.mark.inode == 0; });
  }

  void move_in(std::vector<Arrival>& arrivals) {
    mark_all(arrivals);
    for (const Arrival& arrival : arrivals)
      ledger_.put(arrival.entry.path, {arrival.entry, arrival.mark, arrival.replaced});
    if (arrivals.empty()) return;
    target_.commit();
    for (const Arrival& arrival : arrivals) {
      guarded(*this, arrival.entry.path, [&] {
        // A user may have written to the name while the content was fetched.
        const bool replaces =
            arrival.replaced.inode != 0 && target_.look_at(arrival.entry.path, &arrival.entry).own;
        target_.rename(arrival.staged, arrival.entry.path, replaces);
        if (!arrival.entry.attributes.linked)
          target_.put_with_new_ctime(arrival.entry.path, {arrival.entry, arrival.mark});
        if (arrival.staged == target_.parking_place(arrival.entry.id)) ledger_.erase(arrival.staged);
        if (arrival.entry.is_directory()) target_.touch_directory(arrival.entry.path);
      });
    }
  }

  MirrorTarget& target_;
  MirrorLedger& ledger_;
  const ReservedPaths& reserved_;
  Reader version_;
  Observer& observer_;

  WorkerPool pool_;
  std::unordered_map<std::string, std::string> extracting_;
  ScratchMap good_names_;
  std::string run_name_ = to_hex(bytes_of(static_cast<uint32_t>(random_number())));
  uint64_t staged_ = 0;
  bool has_parked_ = false;
  bool has_faults_ = false;
};

}  // namespace

void mirror(Store& store, const MirrorRequest& request, Observer& observer) {
  const std::string state = request.state.empty()
                                ? mirror_state_location(store.path(), resolved_path(request.directory))
                                : request.state;
  const ReservedPaths reserved{store, request.directory, state};
  const bool is_new = !status_if_exists(request.directory);
  MirrorTarget target{request.directory, state,
                      request.state.empty() ? store.access().for_writers() : Access{}, store.id()};
  if (const auto root = is_new ? Version{store, request.version}.packed_root() : std::nullopt)
    Restorer::set_metadata(open_directory(request.directory), ".", Restorer::open_to_owner(*root));
  if (!request.full && target.is_deserted())
    throw Error{request.directory,
                ": is empty, like a volume that is not mounted, though the mirror had filled it; --full "
                "fills it again"};
  std::optional<HistoryMark> done;
  // What failed is tried again without a new commit too, at growing intervals.
  using Clock = std::chrono::steady_clock;
  Clock::time_point retry_at = Clock::time_point::max();
  std::chrono::seconds pause{1};
  do {
    if (request.follow) store.follow();
    const Version version{store, request.version};
    try {
      const HistoryMark mark = history_of(version);
      if (done == mark && Clock::now() < retry_at) continue;
      const bool is_complete =
          MirrorRun{target, reserved, version, request.threads, observer}.run(request.full && !done);
      retry_at = is_complete ? Clock::time_point::max() : Clock::now() + pause;
      pause = is_complete ? std::chrono::seconds{1} : std::min(2 * pause, std::chrono::seconds{600});
      done = mark;
    } catch (const ExpiredError&) {
      // A follower goes on with the version that replaced it.
      if (!request.follow) throw;
      target.finish([&](const std::string& path) { observer.failed(path, std::current_exception()); });
      target.commit();
    }
  } while (request.follow && request.follow());
}

}  // namespace sf
