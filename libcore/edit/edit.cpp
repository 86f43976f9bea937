#include "edit/edit.hpp"

#include "bundle/catalog.hpp"
#include "commit/tags.hpp"
#include "commit/tree_editor.hpp"
#include "commit/writer.hpp"
#include "io/sorter.hpp"
#include "tree/version.hpp"

namespace sf {
namespace {

/// Commits what `change` does for each path, and reports the paths that it refuses once that is final.
void change_each(Writer& writer, std::string_view action, const SpillBuffer& paths, Observer& observer,
                 const std::function<void(TreeEditor&, std::string_view)>& change) {
  SpillBuffer refusals;
  writer.commit(action, [&](Transaction& transaction) {
    refusals = SpillBuffer{};
    TreeEditor tree{transaction};
    for (SpillBuffer::RecordReader reader = paths.records(); const auto path = reader.next();) {
      try {
        change(tree, *path);
      } catch (const PathError& error) {
        refusals.add_record(encode(*path, std::string_view{error.what()}));
      }
    }
  });
  for (SpillBuffer::RecordReader reader = refusals.records(); const auto record = reader.next();) {
    Decoder refusal{*record};
    const auto path = refusal.next<std::string_view>();
    observer.skipped(path, refusal.next<std::string_view>());
  }
}

void remove_accepted(TreeEditor& tree, const Entry& entry, const RemoveRequest& request) {
  const auto accepts = [&](const Entry& each) { return request.filter->accepts(each); };
  if (entry.is_directory() && !request.recursive && !request.empty_directories)
    throw PathError{"is a directory; -r removes what the filters accept beneath it"};
  if (entry.is_directory() && request.recursive) tree.remove_beneath(entry.path, accepts);
  if (!entry.path.empty() && accepts(entry) && !tree.has_children(entry.path)) tree.remove(entry);
}

void remove_whole(TreeEditor& tree, const Entry& entry, const RemoveRequest& request) {
  if (entry.is_directory() && !request.recursive &&
      (!request.empty_directories || tree.has_children(entry.path)))
    throw PathError{"is a directory; -r removes it with all that it holds"};
  if (!entry.path.empty()) return tree.remove_tree(entry);
  if (!request.force) throw PathError{"is the whole store; -rf empties it"};
  tree.remove_beneath("");
}

void move_one(TreeEditor& tree, std::string_view source, const MoveRequest& request, bool looks_first) {
  const std::string from = EntryPath::parse(source).str();
  if (from.empty()) throw PathError{"the root cannot be moved"};
  const std::optional<Entry> entry = tree.find(from);
  if (!entry) throw no_such_entry();
  std::string to = EntryPath::parse(request.destination).str();
  const std::optional<Entry> named = to.empty() ? root_entry() : tree.find(to);
  if (named ? named->is_directory() : request.destination.ends_with('/') || request.sources.size() > 1) {
    to = join_path(to, name_of(from));
  } else if (request.sources.size() > 1 || request.destination.ends_with('/')) {
    throw PathError{to, " is not a directory in the store"};
  }
  if (is_within(to, from)) throw PathError{to == from ? "is already there" : "cannot be moved into itself"};
  if (const std::optional<Entry> taken = tree.find(to)) {
    if (!request.replace || taken->born == tree.transaction().id())
      throw PathError{to, " exists", request.replace ? "" : "; --force replaces it"};
    if (taken->is_directory() != entry->is_directory())
      throw PathError{"a directory and a file cannot replace each other: ", to};
    if (tree.has_children(to)) throw PathError{to, " is a directory that is not empty"};
    tree.check_can_move(*entry, to);
    tree.remove(*taken);
  }
  looks_first ? tree.move(*entry, to) : tree.move_without_looking(*entry, to);
}

}  // namespace

void remove_paths(Store& store, const RemoveRequest& request, Observer& observer) {
  Writer writer =
      request.dry_run ? Writer{store, Writer::Rehearsal{}} : Writer{store, Writer::ReserveUse::spend};
  Sorter removed;
  change_each(writer, "remove", request.paths, observer, [&](TreeEditor& tree, std::string_view given) {
    Transaction& transaction = tree.transaction();
    if (request.dry_run)
      transaction.on_change = [&](const NodeChange& change) { removed.add(change.entry.path); };
    const std::string path = EntryPath::parse(given).str();
    if (const std::optional<Entry> entry = path.empty() ? root_entry() : tree.find(path))
      return request.filter != nullptr ? remove_accepted(tree, *entry, request)
                                       : remove_whole(tree, *entry, request);
    // A list may name a path twice, or a directory and then what it held.
    if (!request.force && !find_entry(transaction.bundle(), path, transaction.id() - 1))
      throw no_such_entry();
  });
  while (const auto path = removed.next()) request.dry_run(*path);
}

void move_paths(Store& store, const MoveRequest& request, Observer& observer) {
  SpillBuffer sources;
  for (const std::string& source : request.sources) sources.add_record(source);
  Writer writer{store};
  const auto move_all = [&](bool looks_first) {
    change_each(writer, "move", sources, observer, [&](TreeEditor& tree, std::string_view source) {
      move_one(tree, source, request, looks_first);
    });
  };
  // Hardly any tree has a path that a move makes too long, and looking for one reads all of it.
  try {
    move_all(false);
  } catch (const TreeEditor::HalfMoved&) {
    move_all(true);
  }
}

void create_tag(Store& store, const std::string& name, const std::string& version, bool force) {
  check_tag_name(name);
  Writer{store}.commit("tag", [&](Transaction& transaction) {
    const TxnId txn = resolve_version(transaction.bundle(), version);
    if (!txn) throw Error{store.name(), ": has no transaction to tag yet"};
    set_tag(transaction, name, txn, force);
  });
}

void delete_tag(Store& store, const std::string& name) {
  Writer{store, Writer::ReserveUse::spend}.commit("untag", [&](Transaction& transaction) {
    if (!find_tag(transaction.bundle(), name)) throw Error{store.name(), ": has no tag \"", name, '"'};
    transaction.add(Tag{name, {}});
  });
}

}  // namespace sf
