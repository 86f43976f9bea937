#pragma once

#include "bundle/bundle.hpp"

namespace sf {

/// The node that a stream's id stands for, or 0.
NodeId find_alias(Bundle& bundle, OriginId origin, NodeId foreign);
/// The reverse of find_alias: each id below `limit` that an origin's rows let stand for `local`.
/// It reads all of those rows.
std::vector<NodeId> find_foreign_ids(Bundle& bundle, OriginId origin, NodeId local, NodeId limit);

}  // namespace sf
