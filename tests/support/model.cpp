#include "support/model.hpp"

#include <ranges>

#include "bundle/catalog.hpp"

namespace sf::test {
namespace {

bool has_children(const Tree& tree, const std::string& path) {
  const auto next = tree.lower_bound(path + '/');
  return next != tree.end() && next->first.starts_with(path + '/');
}

/// For each name, the first name of its node.
template <class Node>
std::map<std::string, std::string> first_names(const std::map<std::string, Node>& nodes) {
  std::map<Node, std::string> first;
  std::map<std::string, std::string> names;
  for (const auto& [path, node] : nodes) names[path] = first.emplace(node, path).first->second;
  return names;
}

}  // namespace

Model::Model(StoreAddress address, uint64_t seed) : address_{std::move(address)}, random_{seed} {
  Store{address_, Store::IfAbsent::create};
}

TxnId Model::head() const {
  Store store{address_};
  return Snapshot{store}.txn();
}

// Few names, so that they collide, and such that byte order differs from tree order.
std::string Model::random_path() {
  const std::array<std::string, 6> names{"a", "a.b", "a0", "b", "n\xe9", "c d"};
  std::string path = names[pick(names.size())];
  for (uint64_t depth = pick(3); depth > 0; --depth) path += '/' + names[pick(names.size())];
  return path;
}

std::string Model::existing_path() {
  return now_.tree.empty()
             ? random_path()
             : std::next(now_.tree.begin(), static_cast<ptrdiff_t>(pick(now_.tree.size())))->first;
}

std::string Model::random_content() {
  switch (pick(10)) {
    case 0: return "/";
    case 1: return "->" + random_path();
    case 2: return "";
    case 3: return noise(300 * KiB, pick(2)) + noise(pick(2) * 100 * KiB, pick(4));
    case 4: return concat("text ", std::string(pick(5000), 'x'));
    default: return '.' + noise(1000 * (1 + pick(3)), pick(6));
  }
}

bool Model::can_place(const std::string& path) const {
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (const auto above = now_.tree.find(path.substr(0, slash));
        above != now_.tree.end() && above->second != "/")
      return false;
  }
  return true;
}

void Model::place(const std::string& path, const std::string& content, uint64_t node) {
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (now_.tree.emplace(path.substr(0, slash), "/").second)
      now_.nodes[path.substr(0, slash)] = next_node_++;
  }
  now_.tree[path] = content;
  now_.nodes[path] = node;
}

void Model::write() {
  Tree batch;
  for (uint64_t count = 1 + pick(5); count > 0; --count) batch[random_path()] = random_content();
  size_t refusals = 0;
  std::vector<std::string> unsent;
  for (const auto& [path, content] : batch) {
    if (!can_place(path) || (content != "/" && has_children(now_.tree, path))) {
      ++refusals;
    } else if (!now_.tree.contains(path) || now_.tree[path] != content) {
      place(path, content, next_node_++);
    } else if (std::ranges::count(now_.nodes | std::views::values, now_.nodes[path]) > 1) {
      // Whether an equal member keeps a link depends on the other members, which is tested elsewhere.
      unsent.push_back(path);
    }
  }
  for (const std::string& path : unsent) batch.erase(path);
  PackRequest request = request_for(batch);
  request.content.dedup = pick(3) != 0;
  Store store{address_};
  Complaints complaints;
  pack(store, request, complaints);
  EXPECT_EQ(complaints.skips.size(), refusals);
}

void Model::link() {
  const std::string from = existing_path();
  const std::string to = random_path();
  if (!now_.tree.contains(from) || now_.tree[from] == "/" || now_.tree.contains(to) || !can_place(to)) return;
  place(to, now_.tree[from], now_.nodes[from]);
  Store store{address_};
  pack(store, {.archives = {{[&](MemberSink& sink) {
                 sink.add({.path = to, .attributes = {.mode = S_IFREG}}, from, {});
               }}}},
       strict());
}

void Model::erase() {
  const std::string top = existing_path();
  const auto is_gone = [&](const auto& entry) {
    return entry.first == top || entry.first.starts_with(top + '/');
  };
  std::erase_if(now_.tree, is_gone);
  std::erase_if(now_.nodes, is_gone);
  remove(address_, top);
}

void Model::move() {
  const std::string from = existing_path();
  const std::string to = random_path();
  if (now_.tree.contains(to)) return;
  const bool is_valid = now_.tree.contains(from) && can_place(to) && !to.starts_with(from + '/');
  for (const auto& [path, content] : is_valid ? now_.tree : Tree{}) {
    if (path != from && !path.starts_with(from + '/')) continue;
    place(to + path.substr(from.size()), content, now_.nodes[path]);
    now_.tree.erase(path);
    now_.nodes.erase(path);
  }
  Store store{address_};
  Complaints complaints;
  move_paths(store, {{from}, to}, complaints);
  EXPECT_EQ(complaints.skips.size(), is_valid ? 0U : 1U);
}

void Model::restore() {
  versions_.erase(TxnId{});
  if (versions_.empty()) return;
  const auto& [txn, state] = *std::next(versions_.begin(), static_cast<ptrdiff_t>(pick(versions_.size())));
  Store store{address_};
  if (!store.read([&, &version = txn](Bundle& bundle) { return is_version_whole(bundle, version); })) {
    EXPECT_THROW(roll_back(store, concat(txn), strict()), ExpiredError);
    return;
  }
  roll_back(store, concat(txn), strict());
  now_ = state;
}

void Model::change() {
  constexpr std::array steps{&Model::write, &Model::write, &Model::write,  &Model::write,
                             &Model::link,  &Model::link,  &Model::move,   &Model::move,
                             &Model::move,  &Model::erase, &Model::restore};
  (this->*steps[pick(steps.size())])();
  remember();
}

void Model::expect_equal(const Snapshot& snapshot, const State& expected) {
  std::map<std::string, NodeId> nodes;
  snapshot.scan({}, Detail::all, [&](const Entry& entry) { nodes[entry.path] = entry.id; });
  EXPECT_EQ(first_names(nodes), first_names(expected.nodes)) << "at transaction " << snapshot.txn().value;
  EXPECT_TRUE(read_tree(snapshot) == expected.tree) << "at transaction " << snapshot.txn().value;
}

}  // namespace sf::test
