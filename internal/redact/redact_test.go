package redact

import "testing"

func TestAddress(t *testing.T) {
	for address, want := range map[string]string{
		"warren.db":                   "warren.db",
		`C:\jobs\a@b?.db`:             `C:\jobs\a@b?.db`,
		"postgres://":                 "postgres://",
		"postgres://db.internal/shop": "postgres://db.internal/shop",
		"postgres://app:SECRET@a:5432,b:5432/shop":                         "postgres://app@a:5432,b:5432/shop",
		"postgresql://app@[::1]/shop?password=SECRET":                      "postgresql://app@[::1]/shop",
		"postgres://app:SECRET@db/shop?sslmode=require&sslpassword=SECRET": "postgres://app@db/shop",
		"postgres://db/shop?password=SECRET@SECRET":                        "postgres://...",
		"postgres://app:1?a=SECRET@db/shop":                                "postgres://...",
		"postgres://app:SECRET/SECRET@db/shop":                             "postgres://...",
		"postgres://app:SECRET@SECRET@db/shop":                             "postgres://...",
		"postgres://app:SECRET#SECRET@db/shop":                             "postgres://...",
		"postgres://app:SECRET@SECRET/x?a=b@db/shop":                       "postgres://...",
		"jdbc:postgresql://db/shop?password=SECRET":                        "jdbc:postgresql://db/shop",
		"host=db password=SECRET":                                          "PostgreSQL",
	} {
		if got := Address(address); got != want {
			t.Errorf("Address(%q) = %q, want %q", address, got, want)
		}
	}
}

func TestQuoted(t *testing.T) {
	const message, want = `"postgres://app:SECRET@db/shop" and "postgres://app:SECR" are no queues`, `"postgres://app@db/shop" and "postgres://..." are no queues`
	if got := Quoted(message); got != want {
		t.Errorf("Quoted = %s", got)
	}
}
