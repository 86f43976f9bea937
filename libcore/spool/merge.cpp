#include "spool/merge.hpp"

#include "io/metadata.hpp"
#include "pack/pipeline.hpp"
#include "spool/replay.hpp"

namespace sf {
namespace {

/// Stores the content of the nodes, and adds those that have a file in the spool to `in_spool`.
NewData pack_content(Writer& writer, SpoolDirectory& spool, const MergeRequest& request, Outcomes& nodes,
                     std::set<NodeId>& in_spool, Observer& observer) {
  WorkerPool pool{0};
  Pipeline pipeline{writer.store(), &writer, pool, request.content, false, [&](PackItem& item) {
                      if (item.error) return observer.failed(item.change.entry.path, item.error);
                      if (item.continues) return;
                      observer.advance(1, item.change.entry.size);
                      nodes.at(item.change.entry.id).content = item.change;
                    }};
  const auto files = KnownDirectory::of(spool.files());
  for (const auto& [id, node] : nodes) {
    if (!node.has_content || (node.is_new && node.names_gained <= 0)) continue;
    PackItem item{.change = {.entry = {.path = node.entry.path, .id = id}},
                  .source = {files, SpoolDirectory::file_name(id)}};
    // A power cut may have taken a file that was never synced.
    const std::optional<struct stat> status = status_at_if_exists(spool.files(), item.source.name);
    if (!status) continue;
    in_spool.insert(id);
    if (request.held.contains(id)) continue;
    if (!S_ISREG(status->st_mode)) {
      observer.skipped(node.entry.path, concat(item.source.path(), " is not a regular file"));
      continue;
    }
    describe_source(*status, item);
    pipeline.add(std::move(item));
  }
  pipeline.drain();
  NewData data = pipeline.placer().cut();
  data.wait();
  return data;
}

}  // namespace

NodeId merge_spool(Writer& writer, SpoolDirectory& spool, const MergeRequest& request, Observer& observer) {
  Outcomes nodes = sum_up(spool.pending());
  std::set<NodeId> in_spool;
  const NewData data = pack_content(writer, spool, request, nodes, in_spool, observer);
  ChunkNumbering numbering{writer};
  NodeId first_free_id;
  std::vector<SpoolOp> carried;
  std::vector<std::pair<std::string, std::string>> failures;
  const auto build = [&](Transaction& transaction) {
    numbering.begin(transaction, data);
    SpoolReplay replay{transaction, nodes, numbering};
    replay.play(spool.pending());
    first_free_id = std::exchange(transaction.next().node, transaction.next().node + request.ids_wanted);
    if (request.ids_wanted > 0) transaction.commit_even_if_empty();
    failures = std::move(replay.failures);
    // Before the commit, since that declares the old journals done.
    spool.prepare_next(carried = replay.carried(in_spool));
  };
  writer.commit("mount", build, spool.token());
  spool.switch_to_next(std::move(carried));
  for (const auto& [path, cause] : failures) observer.skipped(path, cause);
  return first_free_id;
}

void merge_abandoned_spool(Store& store, const ContentOptions& content, Observer& observer) {
  if (!SpoolDirectory::exists(store)) return;
  SpoolDirectory spool{store};
  spool.close_for_changes();
  Writer writer{store, observer};
  merge_spool(writer, spool, {.content = content}, observer);
  spool.sweep();
}

}  // namespace sf
