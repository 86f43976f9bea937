#include "tree/path_history.hpp"

#include <map>
#include <set>

#include "io/sorter.hpp"

namespace sf {
namespace {

/// The transactions in which a name counts, both included.
struct Tenure {
  TxnId first = end_of_time;
  TxnId last;
};
using Tenures = std::map<std::string, Tenure>;

Tenures find_tenures(Bundle& bundle, const std::string& path) {
  std::set<NodeId> nodes;
  scan_versions_at(bundle, path, [&](const NodeVersion& version) {
    if (!version.entry.attributes.linked) nodes.insert(version.entry.id);
  });
  Tenures tenures;
  for (const NodeId id : nodes) {
    for (const Entry& name : find_node_versions(bundle, id)) {
      if (!name.attributes.linked) tenures[name.path];
    }
  }
  for (auto& [name, tenure] : tenures) {
    scan_versions_at(bundle, name, [&, &span = tenure](const NodeVersion& version) {
      if (nodes.contains(version.entry.id))
        span = {std::min(span.first, version.entry.born),
                std::max(span.last, version.died ? version.died : end_of_time)};
    });
  }
  tenures[path] = {{}, end_of_time};
  return tenures;
}

/// Sorted by transaction and node, the two halves of a rename meet, with the deletion first.
class ChangeSorter {
 public:
  void add(TxnId txn, std::string_view kind, const Entry& entry, size_t top_length) {
    std::string record;
    // The names of a hard link are told apart by their place beneath the top.
    const uint64_t place = entry.attributes.linked ? hash64(entry.path.substr(top_length)) : 0;
    for (const uint64_t key : {txn.value, entry.id.value, place, uint64_t{kind != "deleted"}})
      append_sortable(record, key);
    sorted_.add(record += encode(entry, kind, uint64_t{top_length}));
  }

  void finish(const std::function<void(const PathChange&)>& visit) {
    std::optional<PathChange> deletion;
    std::string deleted_below;
    while (const auto record = sorted_.next()) {
      PathChange change{{load_sortable(&record->front())}};
      uint64_t top_length = 0;
      Decoder{record->substr(4 * sizeof(uint64_t))}(change.entry, change.kind, top_length);
      const std::string below = change.entry.path.substr(top_length);
      if (deletion && change.kind == "added" && deletion->txn == change.txn &&
          deletion->entry.id == change.entry.id &&
          (!change.entry.attributes.linked || below == deleted_below)) {
        change.kind = "renamed";
        change.from = std::exchange(deletion, std::nullopt)->entry.path;
        // The rename of the directory that was asked for stands for all beneath it.
        if (!below.empty() && below == deleted_below) continue;
      }
      if (deletion) visit(*std::exchange(deletion, std::nullopt));
      if (change.kind != "deleted") {
        visit(change);
        continue;
      }
      change.kind = "deleted";
      deletion = std::move(change);
      deleted_below = below;
    }
    if (deletion) visit(*deletion);
  }

 private:
  Sorter sorted_;
};

void add_changes(Bundle& bundle, const PathRange& range, Tenure tenure, size_t top_length,
                 ChangeSorter& changes) {
  NodeVersion last;
  const auto add = [&](TxnId txn, std::string_view kind, const Entry& entry) {
    if (txn && txn >= tenure.first && txn <= tenure.last) changes.add(txn, kind, entry, top_length);
  };
  scan_versions(bundle, range, [&](const NodeVersion& version) {
    const Entry& entry = version.entry;
    const bool follows = entry.path == last.entry.path && entry.born == last.died;
    if (!follows) add(last.died, "deleted", last.entry);
    add(entry.born, follows ? "modified" : "added", entry);
    last = version;
    return true;
  });
  add(last.died, "deleted", last.entry);
}

}  // namespace

void scan_path_history(const Version& version, const std::string& path,
                       const std::function<void(const PathChange&)>& visit) {
  ChangeSorter changes;
  version.read([&](Bundle& bundle) {
    for (auto [name, tenure] : find_tenures(bundle, path)) {
      if (is_beneath(name, path)) continue;
      tenure.last = std::min(tenure.last, version.txn());
      add_changes(bundle, {name, just_after(name)}, tenure, name.size(), changes);
      add_changes(bundle, PathRange::beneath(name), tenure, name.size(), changes);
    }
  });
  changes.finish(visit);
}

}  // namespace sf
