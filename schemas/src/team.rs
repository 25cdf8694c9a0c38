//! Team memory.

crate::data! {
    pub struct TeamRequest;

    pub struct TeamReply;
}
