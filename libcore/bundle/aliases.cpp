#include "bundle/aliases.hpp"

namespace sf {

std::vector<NodeId> find_foreign_ids(Bundle& bundle, OriginId origin, NodeId local, NodeId limit) {
  std::vector<NodeId> found;
  Rows rows = bundle.database().query(
      "SELECT foreign_id + (?2 - local_id) FROM aliases"
      " WHERE origin = ?1 AND foreign_id < ?3 AND ?2 - local_id BETWEEN 0 AND count - 1",
      origin, local, limit);
  while (rows.next()) rows.read(found.emplace_back());
  return found;
}

}  // namespace sf
