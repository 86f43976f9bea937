#pragma once

#include "bundle/node_editor.hpp"

namespace sf {

/// Carries out the records of one transaction, or of one snapshot, within a Writing scope.
/// Committing and replaying both come through here, which is why a rebuilt bundle equals the original.
class Applier {
 public:
  explicit Applier(Bundle& bundle) : bundle_{bundle}, database_{bundle.database()}, nodes_{bundle} {}

  /// Empties the bundle for the records of a snapshot.
  void reset();
  void apply(const Record& record);
  /// Ends a transaction, whose digest is known only once all its records are.
  void seal(const Digest& digest);
  /// Makes everything applied so far visible to a look-up by id.
  void flush() { nodes_.flush(); }
  /// Whether the records included their End.
  bool ended() const { return ended_; }

 private:
  void carry_out(const Begin& begin);
  void carry_out(const End& end);
  void carry_out(const NodeChange& change) { nodes_.apply(change, txn_.id); }
  void carry_out(const ExtentsAdded& added);
  void carry_out(const SliceSet& set);
  void carry_out(const HooksAdded& added);
  void carry_out(const AggregateInfo& aggregate);
  void carry_out(const AggregatesRetired& retired);
  void carry_out(const DictionaryAdded& added);
  void carry_out(const Tag& tag);
  void carry_out(const Retention& retention) { bundle_.state().retention = retention; }
  void carry_out(const Expire& expire);
  void carry_out(const Redirect& redirect);
  void carry_out(const Quarantine& quarantine);
  void carry_out(const Origin& origin);
  void carry_out(const Alias& alias);
  void carry_out(const PastTxn& past);
  void carry_out(const RootSet& set);
  void carry_out(const NodeVersion& version) {
    nodes_.insert(version.entry, version.entry.born, version.died);
  }
  void redirect_rows();

  Bundle& bundle_;
  Database& database_;
  NodeEditor nodes_;
  TxnInfo txn_;
  bool has_redirects_ = false;
  bool dropped_slices_ = false;
  bool ended_ = false;
};

}  // namespace sf
