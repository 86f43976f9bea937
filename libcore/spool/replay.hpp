#pragma once

#include <set>

#include "commit/tree_editor.hpp"
#include "pack/new_data.hpp"
#include "pack/pending_change.hpp"
#include "spool/spool_directory.hpp"

namespace sf {

/// What all the changes to one node come to.
struct NodeOutcome {
  /// The last attributes, and the last path that is known.
  Entry entry;
  bool is_new = false;
  bool has_content = false;
  int64_t names_gained = 0;
  /// Set once the content has been stored.
  std::optional<PendingChange> content;

  bool stays_out_of_the_store() const { return is_new && entry.is_file() && !content; }
};
using Outcomes = std::map<NodeId, NodeOutcome>;
Outcomes sum_up(const std::vector<SpoolOp>& ops);

/// Plays a mount's changes on the store's tree, which other writers may have changed meanwhile. It replaces
/// their entries only under the names that the changes end with.
class SpoolReplay {
 public:
  /// With `gives_way` it replaces none of their content, and stores its own under numbered names.
  SpoolReplay(Transaction& transaction, const Outcomes& nodes, ChunkNumbering& numbering, bool gives_way)
      : tree_{transaction}, nodes_{nodes}, numbering_{numbering}, gives_way_{gives_way} {}

  void play(const std::vector<SpoolOp>& ops);
  /// The changes that bring back what this transaction lacks of the nodes that have a file in the spool.
  std::vector<SpoolOp> carried(const std::set<NodeId>& in_spool);

  std::vector<std::pair<std::string, std::string>> failures;
  std::vector<std::string> notes;

 private:
  /// A name of a file that is not in the store yet, and the removal of what that name has there.
  struct WaitingName {
    SpoolOp name;
    std::optional<SpoolOp> replaced;
  };

  void play_on_names(const SpoolOp& op, std::optional<SpoolOp> replaced);
  void play_on_tree(const SpoolOp& op, bool name_lasts);
  void write_node(const SpoolOp& op, bool name_lasts);
  void remove_name(const SpoolOp& op);
  Entry final_state(const NodeOutcome& node, const std::optional<Entry>& current);
  std::string path_now(NodeId parent, const std::string& path);
  std::optional<Entry> locate(NodeId id, const std::string& path);
  std::optional<std::string> make_room(const SpoolOp& op, bool name_lasts);

  bool is_newer(const Entry& current, const Entry& seen);
  bool has_other_content(const Entry& current, const Entry& seen);
  std::string step_aside(const Entry& newer);
  void note_replacement(const Entry& other);

  TreeEditor tree_;
  const Outcomes& nodes_;
  ChunkNumbering& numbering_;
  bool gives_way_;
  std::pair<NodeId, std::string> last_parent_;
  std::set<NodeId> written_;
  std::set<NodeId> removed_;
  std::set<NodeId> lost_a_link_;
  std::map<NodeId, std::vector<WaitingName>> waiting_;
};

}  // namespace sf
