"""The built-in methods. They use the public interface in `fundus_viewer.methods`, like any other."""
