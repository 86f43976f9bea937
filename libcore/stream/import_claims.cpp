#include "stream/import_claims.hpp"

#include <map>

#include "bundle/nodes.hpp"

namespace sf {

ImportClaims::ImportClaims(TreeEditor& tree, const Origin& origin, const std::vector<Origin>& origins)
    : tree_{tree}, memory_{tree.transaction(), origin.id, origin.id.value > origins.size()}, own_{origin.id} {
  std::map<std::string, OriginId> newest;
  for (const Origin& other : origins) {
    if (other.prefix == origin.prefix) {
      own_.push_back(other.id);
      is_repeated_ = true;
    } else if (is_within(other.prefix, origin.prefix) || is_within(origin.prefix, other.prefix)) {
      newest[other.prefix] = other.id;
    }
  }
  std::ranges::sort(own_);
  for (const auto& [prefix, id] : newest) neighbours_.emplace_back(tree.transaction(), id, false);
}

bool ImportClaims::is_own(const Entry& entry) const {
  return std::ranges::binary_search(own_, entry.attributes.origin);
}

bool ImportClaims::is_known_to_others(const Entry& directory) {
  return std::ranges::any_of(neighbours_,
                             [&](ImportMemory& other) { return other.foreign_id(directory.id).value != 0; });
}

bool ImportClaims::is_needed(const Entry& directory) {
  return tree_.has_children(directory.path) || is_known_to_others(directory);
}

bool ImportClaims::any_beneath(std::string_view path, const TreeEditor::Filter& wanted) {
  bool found = false;
  scan_entries(tree_.transaction().bundle(), PathRange::beneath(path), end_of_time, Detail::identity,
               [&](const Entry& entry) {
                 found = wanted(entry);
                 return !found;
               });
  return found;
}

bool ImportClaims::is_shared(const Entry& directory) {
  return is_known_to_others(directory) || any_beneath(directory.path, [&](const Entry& entry) {
           if (!entry.is_directory()) return !is_own(entry);
           return (!is_own(entry) && !memory_.foreign_id(entry.id)) || is_known_to_others(entry);
         });
}

bool ImportClaims::has_own_beneath(std::string_view path, const TreeEditor::Filter& wanted) {
  return any_beneath(path, [&](const Entry& entry) { return is_own(entry) && (!wanted || wanted(entry)); });
}

bool ImportClaims::has_nodes_beneath(const Entry& directory) {
  // A directory that the stream has deleted may have stayed for others.
  return has_own_beneath(directory.path, [&](const Entry& entry) {
    return !entry.is_directory() || memory_.foreign_id(entry.id).value != 0;
  });
}

}  // namespace sf
