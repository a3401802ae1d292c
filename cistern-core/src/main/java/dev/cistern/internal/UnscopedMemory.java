package dev.cistern.internal;

/// Marks a resource whose memory stays valid even if nothing can reach the resource any more. Any
/// other may free it then, as a wrapped automatic arena does.
public interface UnscopedMemory {}
