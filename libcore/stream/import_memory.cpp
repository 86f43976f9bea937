#include "stream/import_memory.hpp"

#include "bundle/aliases.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

// A row of `aliases` cannot be changed, and a stream's numbers have 53 bits. So the bits above them count how
// often an id was bound before, and their highest value marks the rows of the history.
constexpr uint64_t generation_step = uint64_t{1} << 53;
constexpr uint64_t history_generation = 1023;

NodeId alias_key(uint64_t generation, uint64_t number) {
  return {generation * generation_step + number};
}

}  // namespace

NodeId ImportMemory::first_binding(NodeId foreign) {
  if (foreign >= run_.foreign && foreign - run_.foreign < run_.count)
    return run_.local + (foreign - run_.foreign);
  if (is_new_ && foreign > highest_) return {};
  return find_alias(transaction_.bundle(), origin_, foreign);
}

ImportMemory::Binding ImportMemory::find(NodeId foreign) {
  Binding latest;
  for (NodeId next = first_binding(foreign); next;) {
    latest = {next, latest.generations + 1};
    if ((is_new_ && !has_rebound_) || latest.generations == history_generation) break;
    next = find_alias(transaction_.bundle(), origin_, alias_key(latest.generations, foreign.value));
  }
  return latest;
}

NodeId ImportMemory::local_id(NodeId foreign) {
  const NodeId local = find(foreign).local;
  return local == root_node ? NodeId{} : local;
}

NodeId ImportMemory::foreign_id(NodeId local) {
  flush();
  for (const NodeId key :
       find_foreign_ids(transaction_.bundle(), origin_, local, alias_key(history_generation, 0))) {
    if (const NodeId foreign{key.value % generation_step}; local_id(foreign) == local) return foreign;
  }
  return {};
}

void ImportMemory::bind(NodeId foreign, NodeId local) {
  if (const uint64_t generation = find(foreign).generations; generation > 0) {
    if (generation == history_generation)
      throw PathError{"node ", foreign, " has been parted from the entries of others too often"};
    has_rebound_ = true;
    return transaction_.add(Alias{origin_, alias_key(generation, foreign.value), 1, local});
  }
  if (foreign != run_.foreign + run_.count || local != run_.local + run_.count) {
    flush();
    run_ = {origin_, foreign, 0, local};
  }
  ++run_.count;
  highest_ = std::max(highest_, foreign);
}

void ImportMemory::remember_history(const StreamTransaction& transaction) {
  if (!transaction.history) return;
  // Of a merged stream's numbers, only the last is that of a record in the long stream.
  const uint64_t first = transaction.merged ? transaction.last_seq() : transaction.first_seq;
  transaction_.add(Alias{origin_,
                         alias_key(history_generation, first),
                         transaction.last_seq() - first + 1,
                         {transaction.history.value + first}});
}

HistoryId ImportMemory::history_at(uint64_t seq) {
  const NodeId sum = find_alias(transaction_.bundle(), origin_, alias_key(history_generation, seq));
  return {sum ? sum.value - seq : 0};
}

void ImportMemory::flush() {
  if (run_.count > 0) transaction_.add(std::exchange(run_, {}));
}

}  // namespace sf
