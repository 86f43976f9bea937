#include "pack/rival_changes.hpp"

#include "bundle/nodes.hpp"

namespace sf {

RivalChanges::RivalChanges(Writer& writer, Bundle& bundle, TxnId since) {
  if (writer.last_rival() <= since) return;
  const auto note = [&](const Record& record) {
    const auto* change = std::get_if<NodeChange>(&record);
    if (change == nullptr || change->op == NodeOp::create || change->op == NodeOp::link) return;
    const Entry& entry = change->entry;
    if (change->op == NodeOp::update && entry.is_directory()) return;
    has_directories_ |= entry.is_directory();
    paths_.insert(hash64(change->op == NodeOp::move ? change->from : entry.path));
    if (change->op != NodeOp::update || !entry.attributes.linked) return;
    for (const Entry& name : find_node(bundle, entry.id, end_of_time)) paths_.insert(hash64(name.path));
  };
  is_complete_ = writer.store().log().replay(since, bundle.state().head, note,
                                             [&](TxnId txn) { return !writer.made(txn); });
}

bool RivalChanges::contains(std::string_view path) const {
  if (!is_complete_) return true;
  for (; !path.empty(); path = has_directories_ ? parent_of(path) : "") {
    if (paths_.contains(hash64(path))) return true;
  }
  return false;
}

}  // namespace sf
