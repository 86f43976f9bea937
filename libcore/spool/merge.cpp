#include "spool/merge.hpp"

#include "io/metadata.hpp"
#include "pack/pipeline.hpp"
#include "spool/replay.hpp"
#include "store/other_bundles.hpp"

namespace sf {
namespace {

class Merge {
 public:
  Merge(Writer& writer, SpoolDirectory& spool, const MergeRequest& request, Observer& observer)
      : writer_{writer}, spool_{spool}, request_{request}, observer_{observer} {}

  MergeResult run() {
    for (uint64_t budget = UINT64_MAX;;) {
      try {
        commit(budget);
        break;
      } catch (const Error& error) {
        if (!is_out_of_space(error) || !spool_.take_back_next()) throw;
        writer_.abandon_aggregates();
        result_.lack_of_room = error.what();
        if (writer_.store().release_reserve()) continue;
        is_surely_uncommitted = bytes_taken_ == 0;
        if (is_surely_uncommitted) throw;
        budget = bytes_taken_ / 4;
      }
    }
    spool_.switch_to_next(std::move(carried_));
    for (const auto& [path, cause] : failures_) observer_.skipped(path, cause);
    for (const std::string& note : notes_) observer_.note(note);
    return result_;
  }

  /// Of a merge that has failed.
  bool is_surely_uncommitted = false;

 private:
  /// Stores the content of the nodes as far as `budget` goes, and adds those that have a file in the spool to
  /// `in_spool`.
  NewData pack_content(Outcomes& nodes, uint64_t budget, std::set<NodeId>& in_spool) {
    WorkerPool pool{0};
    Pipeline pipeline{writer_.store(), &writer_, pool, request_.content, false, [&](PackItem& item) {
                        if (item.error) return observer_.failed(item.change.entry.path, item.error);
                        if (item.continues) return;
                        observer_.advance(1, item.change.entry.size);
                        nodes.at(item.change.entry.id).content = item.change;
                      }};
    const auto files = KnownDirectory::of(spool_.files());
    for (const auto& [id, node] : nodes) {
      if (!node.has_content || (node.is_new && node.names_gained <= 0)) continue;
      PackItem item{.change = {.entry = {.path = node.entry.path, .id = id}},
                    .source = {files, SpoolDirectory::file_name(id)}};
      // A power cut may have taken a file that was never synced.
      const std::optional<struct stat> status = status_at_if_exists(spool_.files(), item.source.name);
      if (!status) continue;
      in_spool.insert(id);
      if (request_.held.contains(id)) continue;
      constexpr uint64_t metadata_bytes = 256;
      const uint64_t bytes = status->st_size + metadata_bytes;
      if (!S_ISREG(status->st_mode)) {
        observer_.skipped(node.entry.path, concat(item.source.path(), " is not a regular file"));
      } else if (bytes > budget - bytes_taken_) {
        ++result_.files_left;
      } else {
        bytes_taken_ += bytes;
        describe_source(*status, item);
        pipeline.add(std::move(item));
      }
    }
    pipeline.drain();
    NewData data = pipeline.placer().cut();
    data.wait();
    return data;
  }

  void commit(uint64_t budget) {
    bytes_taken_ = result_.files_left = 0;
    Outcomes nodes = sum_up(spool_.pending());
    std::set<NodeId> in_spool;
    const NewData data = pack_content(nodes, budget, in_spool);
    ChunkNumbering numbering{writer_};
    const auto build = [&](Transaction& transaction) {
      numbering.begin(transaction, data);
      SpoolReplay replay{transaction, nodes, numbering, request_.is_abandoned};
      replay.play(spool_.pending());
      result_.first_free_id =
          std::exchange(transaction.next().node, transaction.next().node + request_.ids_wanted);
      if (request_.ids_wanted > 0) transaction.commit_even_if_empty();
      failures_ = std::move(replay.failures);
      notes_ = std::move(replay.notes);
      // Before the commit, since that declares the old journals done.
      spool_.prepare_next(carried_ = replay.carried(in_spool));
    };
    writer_.commit("mount", build, spool_.token());
  }

  Writer& writer_;
  SpoolDirectory& spool_;
  const MergeRequest& request_;
  Observer& observer_;
  uint64_t bytes_taken_ = 0;
  MergeResult result_;
  std::vector<SpoolOp> carried_;
  std::vector<std::pair<std::string, std::string>> failures_;
  std::vector<std::string> notes_;
};

}  // namespace

MergeResult merge_spool(Writer& writer, SpoolDirectory& spool, const MergeRequest& request,
                        Observer& observer) {
  Merge merge{writer, spool, request, observer};
  try {
    return merge.run();
  } catch (...) {
    if (!merge.is_surely_uncommitted) spool.mark_in_doubt();
    throw;
  }
}

void merge_all(Store& store, SpoolDirectory& spool, const MergeRequest& request, Observer& observer) {
  Writer writer{store, Writer::ReserveUse::spend};
  if (spool.is_in_doubt()) spool.recover();
  for (size_t files_left = SIZE_MAX; files_left > 0;) {
    const MergeResult result = merge_spool(writer, spool, request, observer);
    spool.sweep();
    if (std::exchange(files_left, result.files_left) == result.files_left) {
      throw Error{result.lack_of_room, "; the spool keeps ", counted(files_left, "file"),
                  ", which a writable mount shows and can delete"};
    }
  }
}

void merge_abandoned_spools(Store& store, const ContentOptions& content, Observer& observer) {
  const auto merge = [&](Store& owner) {
    if (!SpoolDirectory::exists(owner)) return;
    SpoolDirectory spool{owner};
    spool.close_for_changes();
    merge_all(owner, spool, {.content = content, .is_abandoned = true}, observer);
  };
  merge(store);
  for (const std::string& bundle : bundles_with_spool(store)) {
    if (bundle == store.path()) continue;
    Store other{{.bundle = bundle, .data = store.data_location(), .patience = store.address().patience}};
    merge(other);
    store.pull();
  }
}

}  // namespace sf
