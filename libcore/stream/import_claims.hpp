#pragma once

#include "commit/tree_editor.hpp"
#include "stream/import_memory.hpp"

namespace sf {

/// Tells one import's entries from those of other imports, and from what was packed into the view.
class ImportClaims {
 public:
  /// `origins` are those that the view has; `origin` is one of them, or the next.
  ImportClaims(TreeEditor& tree, const Origin& origin, const std::vector<Origin>& origins);

  ImportMemory& memory() { return memory_; }
  /// Whether the prefix was imported before. A merged stream gets a new origin each time.
  bool is_repeated() const { return is_repeated_; }

  /// Made by any import under this prefix. A rollback brings back the entries of earlier ones.
  bool is_own(const Entry& entry) const;
  /// Content that the store holds itself, and that may be the only copy. No stream may remove it.
  static bool is_packed(const Entry& entry) { return !entry.attributes.origin && !entry.is_directory(); }
  /// Whether a directory holds something, or is a node of another import's stream.
  bool is_needed(const Entry& directory);
  /// Whether moving the directory would take along something that the stream does not know.
  bool is_shared(const Entry& directory);
  /// Whether the stream has a node beneath the directory.
  bool has_nodes_beneath(const Entry& directory);
  bool has_own_beneath(std::string_view path, const TreeEditor::Filter& wanted = {});

 private:
  bool is_known_to_others(const Entry& directory);
  bool any_beneath(std::string_view path, const TreeEditor::Filter& wanted);

  TreeEditor& tree_;
  ImportMemory memory_;
  std::vector<OriginId> own_;
  bool is_repeated_ = false;
  /// The imports whose prefixes lie above or beneath this one.
  std::vector<ImportMemory> neighbours_;
};

}  // namespace sf
