//! Which of a project's paths are tests.

use super::Settings;
use crate::error::Result;
use crate::files::Patterns;

/// The default paths of tests and their harnesses, in gitignore syntax. The lines cover, in order:
/// folders, Python, JavaScript, Rust and Go, Java, Ruby and PHP, and shell.
const TEST_PATHS: &str = "
    test/ tests/ spec/ __tests__/ __mocks__/ __snapshots__/ __fixtures__/ testdata/ /e2e/ !**/openspec/**
    test_*.py *_test.py tests.py conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py
    *.test.* *.spec.* *.snap test.[jt]s test.[cm]js test-*.js *-test.js *_test.[jt]s jest.config.* jest.setup.*
    vitest.config.* vitest.setup.* vitest.workspace.* setupTests.* .mocharc* karma.conf.* playwright.config.*
    tests.rs *_test.rs *_tests.rs nextest.toml *_test.go
    *Test.java *Tests.java *IT.java *Test.kt *Tests.cs
    *_spec.rb *_test.rb test_*.rb .rspec *Test.php Tests/ phpunit.xml phpunit.xml.dist
    *.bats test.sh tests.sh test[-_]*.sh *[-_]test.sh *[-_]tests.sh *_spec.sh run[-_]tests runtests*";

impl Settings {
    pub fn test_paths(&self) -> Result<Patterns> {
        Patterns::extending(TEST_PATHS, "tests", &self.tests)
    }
}
