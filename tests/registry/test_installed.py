from robench.core.registry.sources import Source, with_imports


def test_a_library_installed_beside_a_plugin_is_not_its_source(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "__init__.py").write_text("")
    (tmp_path / "library-1.0.dist-info").mkdir()
    (tmp_path / "library-1.0.dist-info" / "RECORD").write_text("library/__init__.py,,\n")
    (tmp_path / "own_helper.py").write_text("")
    (tmp_path / "plugin.py").write_text("import library, own_helper")
    monkeypatch.syspath_prepend(tmp_path)
    sources = with_imports([Source("plugin", tmp_path / "plugin.py")])
    assert [source.module for source in sources] == ["plugin", "own_helper"]
