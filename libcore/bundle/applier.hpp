#pragma once

#include "bundle/node_editor.hpp"

namespace sf {

/// Carries out the records of one transaction, or of one snapshot, within a Writing scope.
/// Committing and replaying both come through here, which is why a rebuilt bundle equals the original.
class Applier {
 public:
  /// An expiry that has been put off.
  struct Expiry {
    TxnId cutoff;
    ExtentListId first_new_list;
  };

  /// With `put_off`, an expiry waits there for the next, which takes all that it would. Each costs a pass
  /// over the bundle, so a replay does only the last: it must call finish_expiry() before its scope ends.
  explicit Applier(Bundle& bundle, std::optional<Expiry>* put_off = nullptr)
      : bundle_{bundle}, database_{bundle.database()}, nodes_{bundle}, put_off_{put_off} {}

  void finish_expiry();

  /// Empties the bundle for the records of a snapshot.
  void reset();
  /// Removals of nodes may wait for the next other record, or for finish_removals().
  void apply(const Record& record);
  void finish_removals() { nodes_.finish_removals(); }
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
  void carry_out(const Feature& feature);
  void carry_out(const Author& author);
  void carry_out(const DictionaryDropped& dropped);
  void carry_out(const Purge& purge);
  void carry_out(const NodeVersion& version) { nodes_.restore(version); }
  void redirect_rows();
  void expire(Expiry expiry);
  void index_tags();

  Bundle& bundle_;
  Database& database_;
  NodeEditor nodes_;
  std::optional<Expiry>* put_off_;
  TxnInfo txn_;
  bool has_redirects_ = false;
  bool has_purged_ = false;
  std::vector<OriginId> purged_origins_;
  bool dropped_slices_ = false;
  bool lacks_death_index_ = false;
  bool ended_ = false;
};

}  // namespace sf
