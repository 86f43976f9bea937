#pragma once

#include "stream/import_claims.hpp"
#include "stream/replayer.hpp"

namespace sf {

/// How often a stream would have removed or replaced something that was packed into the view.
struct SparedEntries {
  uint64_t count = 0;
  std::string first_path;
};

/// Builds a stream's tree beneath a prefix, with new ids, and with layouts that point into one origin.
/// It changes nothing but the import's own entries, and the directories that it shares.
class Importer final : public Replayer {
 public:
  Importer(Transaction& transaction, const Origin& origin, const std::vector<Origin>& origins);

  ImportClaims& claims() { return claims_; }
  const SparedEntries& spared() const { return spared_; }
  /// Removes what earlier imports under the prefix made.
  void remove_earlier_tree();
  /// Whether the view still has just the tree that this merged stream gave it.
  bool holds(const StreamTransaction& merged);

 private:
  NodeId local_id(NodeId foreign) override { return memory_.local_id(foreign); }
  NodeId new_id(NodeId foreign) override;
  void set_content(const StreamRecord& record, const Entry* before, Entry& entry) override;
  void renamed(NodeId id) override;
  bool adopt(const StreamRecord& record, const StreamRecord& attributes, const Entry& existing) override;
  bool spares(NodeId foreign, NodeId parent, const std::string& name) override;
  void move(const StreamRecord& record) override;
  std::optional<Entry> relocate(const Entry& entry, const std::string& to) override;
  void remove(NodeId foreign, const Entry& entry) override;

  std::optional<Entry> node_of(NodeId foreign);
  std::optional<Entry> held_entry(const StreamRecord& record);
  void spare(const Entry& packed);
  bool can_adopt(const Entry& existing);
  void move_out_of_shared(const Entry& directory, const std::string& to);
  void rebind_directory(NodeId foreign, const Entry& old, const std::string& to);
  void point_at_origin(Layout layout, Entry& file) const;
  void follow_rename(const Entry& current);

  OriginId origin_;
  ImportClaims claims_;
  ImportMemory& memory_;
  SparedEntries spared_;
};

}  // namespace sf
