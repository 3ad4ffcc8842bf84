"""The public interface for methods. docs/methods.md shows how to write one."""
