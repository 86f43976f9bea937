#include "bundle/aliases.hpp"

namespace sf {

NodeId find_alias(Bundle& bundle, OriginId origin, NodeId foreign) {
  return bundle.database().value<NodeId>(
      "SELECT iif(?2 - foreign_id < count, local_id + (?2 - foreign_id), 0) FROM aliases"
      " WHERE origin = ?1 AND foreign_id <= ?2 ORDER BY foreign_id DESC",
      origin, foreign);
}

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
