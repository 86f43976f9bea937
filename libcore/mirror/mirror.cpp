#include "mirror/mirror.hpp"

#include "mirror/target.hpp"
#include "read/extractor.hpp"
#include "store/bundle_file.hpp"
#include "store/snapshot.hpp"

namespace sf {
namespace {

constexpr size_t batch_size = 16384;

/// Brings the directory to one version. The ledger is committed before each rename that it foretells,
/// so that whatever a crash leaves on disk is known to be the mirror's own.
class MirrorRun final : private Observer {
 public:
  MirrorRun(MirrorTarget& target, const Snapshot& snapshot, unsigned threads, Observer& observer)
      : target_{target},
        ledger_{target.ledger()},
        snapshot_{snapshot},
        observer_{observer},
        parts_{snapshot.store()},
        pool_{threads} {}

  /// Returns whether all is in place.
  bool run(bool full) {
    Sorter deepest_first{24 * MiB, Sorter::Order::descending};
    Sorter parents_first{24 * MiB};
    collect_paths(full, [&](std::string_view path) {
      if (is_within(path, target_.stage())) return;
      deepest_first.add(path);
      parents_first.add(path);
    });
    in_batches(deepest_first, [&](std::vector<std::string>& paths) { evict(paths); });
    has_parked_ = target_.status_of(target_.stage()).has_value();
    in_batches(parents_first, [&](std::vector<std::string>& paths) {
      while (!paths.empty()) paths = place(paths);
    });
    target_.finish([&](const std::string& path) { failed(path, std::current_exception()); });
    // After a fault the next run looks at these paths again.
    if (!has_faults_) ledger_.set_complete_at(snapshot_.txn());
    target_.commit();
    return !has_faults_;
  }

 private:
  struct Arrival {
    Entry entry;
    std::string staged;
    DiskMark replaced;
  };

  void skipped(std::string_view path, std::string_view cause) override {
    observer_.skipped(fault_at(path), cause);
  }
  void damaged(std::string_view path, std::string_view cause) override {
    observer_.damaged(fault_at(path), cause);
  }
  void advance(uint64_t files, uint64_t bytes) override { observer_.advance(files, bytes); }

  /// The extractor knows only the names in the stage.
  std::string_view fault_at(std::string_view path) {
    has_faults_ = true;
    const auto staged = extracting_.find(std::string{path});
    return staged != extracting_.end() ? staged->second : path;
  }

  void collect_paths(bool full, const std::function<void(std::string_view)>& add) {
    const TxnId done = ledger_.complete_at();
    const bool has_history = !full && done && snapshot_.read([&](Bundle& bundle) {
      if (done > snapshot_.txn() || done < bundle.state().retention.horizon) return false;
      // Up to the head, since a run that was interrupted may have gone that far.
      scan_changed_paths(bundle, done, bundle.state().head, add);
      return true;
    });
    if (has_history) return;
    ledger_.set_complete_at({});
    ledger_.scan_paths(add);
    snapshot_.scan({}, Detail::path, [&](const Entry& entry) { add(entry.path); });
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

  std::vector<std::optional<Entry>> find_all(const std::vector<std::string>& paths) const {
    std::vector<std::optional<Entry>> entries;
    entries.reserve(paths.size());
    snapshot_.read([&](Bundle& bundle) {
      for (const std::string& path : paths) entries.push_back(find_entry(bundle, path, snapshot_.txn()));
    });
    return entries;
  }

  template <class Step>
  void guarded(const std::string& path, Step step) {
    try {
      step();
    } catch (const Error&) {
      failed(path, std::current_exception());
    }
  }

  /// Whether the directory at `path`, or one above it, is another node in the new version.
  bool is_leaving(std::string_view path) {
    if (path.empty()) return false;
    if (leaving_.first != path) {
      bool leaves = false;
      for (std::string_view above = path; !above.empty() && !leaves; above = parent_of(above)) {
        const std::optional<Placed> placed = ledger_.find(above);
        leaves = placed && placed->entry.id != snapshot_.find(above).value_or(Entry{}).id;
      }
      leaving_ = {std::string{path}, leaves};
    }
    return leaving_.second;
  }

  std::string parking_place(NodeId id) const { return concat(target_.stage(), "/old-", id); }

  /// Removes what is gone, and parks in the stage what goes elsewhere.
  void evict(std::vector<std::string>& paths) {
    struct Departure {
      const std::string& path;
      bool is_directory;
      std::string parked;
    };
    std::vector<Departure> departures;
    IdSet<NodeId> parked;
    std::erase_if(paths, [&](const std::string& path) { return !ledger_.find(path); });
    const std::vector<std::optional<Entry>> all_wanted = find_all(paths);
    for (size_t at = 0; at < paths.size(); ++at) {
      const std::string& path = paths[at];
      const std::optional<Entry>& wanted = all_wanted[at];
      guarded(path, [&] {
        const std::optional<Placed> placed = ledger_.find(path);
        if (wanted && wanted->id == placed->entry.id && wanted->type() == placed->entry.type() &&
            !is_leaving(parent_of(path)))
          return;
        const MirrorTarget::Found found = target_.look_at(path);
        if (!found.own) {
          if (found.status && !wanted)
            observer_.note(concat(path, ": stays, because it has been changed or replaced"));
          return ledger_.erase(path);
        }
        const NodeId id = placed->entry.id;
        const bool lives = snapshot_.read(
            [&](Bundle& bundle) { return find_any_name(bundle, id, snapshot_.txn()).has_value(); });
        const bool parks =
            lives && !found.is_outdated && parked.insert(id) && !target_.status_of(parking_place(id));
        departures.push_back({path, placed->entry.is_directory(), parks ? parking_place(id) : ""});
        if (parks) ledger_.put(parking_place(id), *placed);
      });
    }
    if (!parked.empty()) ledger_.commit();
    for (const Departure& departure : departures) {
      guarded(departure.path, [&] {
        if (!departure.parked.empty()) {
          target_.rename(departure.path, departure.parked, false);
        } else if (!target_.remove(departure.path, departure.is_directory) &&
                   !snapshot_.find(departure.path)) {
          observer_.note(
              concat(departure.path, ": stays, because it holds files that the mirror did not put there"));
        }
        ledger_.erase(departure.path);
      });
    }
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
    ledger_.put(path, {kept, MirrorTarget::mark_of(target_.status_of(path).value_or(*found.status))});
    return true;
  }

  /// Gets `arrival.entry` into the stage without copying its content, if that can be done.
  bool reuse(Arrival& arrival) {
    const Entry& wanted = arrival.entry;
    if (const std::string parked = parking_place(wanted.id);
        has_parked_ && refresh(parked, target_.look_at(parked), wanted)) {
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
      if (!refresh(other, target_.look_at(other, &wanted), wanted)) return false;
      target_.link(other, arrival.staged);
      good_names_.set(key, other);
      return true;
    };
    if (const auto known = good_names_.find(key); known && link_from(*known)) return true;
    return std::ranges::any_of(
        snapshot_.read([&](Bundle& bundle) { return find_node(bundle, wanted.id, snapshot_.txn()); }),
        link_from, &Entry::path);
  }

  /// Returns the paths that must wait until another name of their node is in place.
  std::vector<std::string> place(const std::vector<std::string>& paths) {
    std::vector<Arrival> arrivals;
    std::vector<std::string> later;
    IdSet<NodeId> arriving;
    std::optional<Extractor> extractor;
    for (const std::optional<Entry>& wanted : find_all(paths)) {
      if (!wanted) continue;
      const std::string& path = wanted->path;
      guarded(path, [&] {
        const MirrorTarget::Found found = target_.look_at(path, &*wanted);
        if (refresh(path, found, *wanted)) return;
        if (found.status && !found.own) {
          if (wanted->is_directory() && S_ISDIR(found.status->st_mode)) return;
          throw PathError{"is in the way: the mirror did not put it there, or it has been changed since"};
        }
        if (arriving.contains(wanted->id)) return later.push_back(path);
        Arrival arrival{*wanted, join_path(target_.stage(), concat("new-", run_name_, '-', ++staged_)),
                        found.status ? MirrorTarget::mark_of(*found.status) : DiskMark{}};
        if (!reuse(arrival)) {
          target_.open_parent(arrival.staged);
          if (!extractor)
            extractor.emplace(parts_, pool_, target_.stage_on_disk(), static_cast<Observer&>(*this));
          Entry staged = *wanted;
          staged.path = name_of(arrival.staged);
          staged.attributes.linked = false;
          staged.born = {};
          extracting_[staged.path] = path;
          extractor->add(std::move(staged));
          arriving.insert(wanted->id);
        } else if (arrival.staged == parking_place(wanted->id)) {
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

  void move_in(std::vector<Arrival>& arrivals) {
    std::erase_if(arrivals, [&](const Arrival& arrival) {
      const std::optional<struct stat> status = target_.status_of(arrival.staged);
      if (status)
        ledger_.put(arrival.entry.path, {arrival.entry, MirrorTarget::mark_of(*status), arrival.replaced});
      return !status;
    });
    if (arrivals.empty()) return;
    target_.commit();
    for (const Arrival& arrival : arrivals) {
      guarded(arrival.entry.path, [&] {
        // A user may have written to the name while the content was fetched.
        const bool replaces =
            arrival.replaced.inode != 0 && target_.look_at(arrival.entry.path, &arrival.entry).own;
        target_.rename(arrival.staged, arrival.entry.path, replaces);
        if (arrival.staged == parking_place(arrival.entry.id)) ledger_.erase(arrival.staged);
        if (arrival.entry.is_directory()) target_.touch_directory(arrival.entry.path);
      });
    }
  }

  MirrorTarget& target_;
  MirrorLedger& ledger_;
  Snapshot snapshot_;
  Observer& observer_;
  PartReader parts_;
  WorkerPool pool_;
  std::pair<std::string, bool> leaving_;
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
  MirrorTarget target{request.directory, state, store.id()};
  std::optional<TxnId> done;
  // What failed is tried again without a new commit too, at growing intervals.
  using Clock = std::chrono::steady_clock;
  Clock::time_point retry_at = Clock::time_point::max();
  std::chrono::seconds pause{1};
  do {
    if (request.follow) store.follow();
    const Snapshot snapshot{store, request.version};
    if (done == snapshot.txn() && Clock::now() < retry_at) continue;
    try {
      const bool is_complete =
          MirrorRun{target, snapshot, request.threads, observer}.run(request.full && !done);
      retry_at = is_complete ? Clock::time_point::max() : Clock::now() + pause;
      pause = is_complete ? std::chrono::seconds{1} : std::min(2 * pause, std::chrono::seconds{600});
      done = snapshot.txn();
    } catch (const ExpiredError&) {
      // A follower goes on with the version that replaced it.
      if (!request.follow) throw;
      target.finish([&](const std::string& path) { observer.failed(path, std::current_exception()); });
    }
  } while (request.follow && request.follow());
}

}  // namespace sf
