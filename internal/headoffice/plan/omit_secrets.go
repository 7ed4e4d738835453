package plan

import (
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// Secret is what a column seems to hold, by its name and type. It is a guess, and
// so only ever a reason to keep a column back.
type Secret string

// The kinds of Secret. A column that seems harmless has none.
const (
	Credential Secret = "a credential"
	Identifier Secret = "a card, bank or identity number"
)

var (
	wordStart = lazyregexp.New(`([\p{Ll}\pN])(\p{Lu})`)
	separator = lazyregexp.New(`[^\pL\pN]+`)

	credential = lazyregexp.New(
		`password|passwd|passphrase|passcode`,
		`(secret|token|credential)s?(_|\d|$)`,
		`(^|_)(pwd|pw|salt|t?otp|hotp|jwt|cookie|bearer|nonce|mnemonic)s?(_|\d|$)`,
		`(^|_)(bcrypt|scrypt|argon2|pbkdf2|ciphertext|encrypted)s?(_|\d|$)`,
		`(^|_)pass(_?(hash|digest|enc|md5|sha\d*))?$`,
		`(api|access|priv(ate)?|secret|signing|encryption|hmac|master|license|hashed|app|consumer|client)_?keys?(_|$)`,
		`(`+purposes+`|(^|_)act)_?keys?(_|$)`,
		`(`+purposes+`|remember|(^|_)key)_?(digest|hash)$`,
		`(recovery|backup|reset|activation|verification|confirmation|auth|access)_?codes?(_|$)`,
		`session_?(data|state)|security_?(answer|stamp)|code_verifier|connection_?string`,
		`(mfa|2fa|two_factor)_(key|seed)`,
	)
	// These are secrets even as numbers.
	pin        = lazyregexp.New(`(^|_)(pin(_?(code|hash|digest))?|passcode|password)$`)
	identifier = lazyregexp.New(
		`(^|_)(ssn|iban|cvv2?|cvc2?|card_pan)(_|$)|^pan$`,
		`(credit|debit)_?card$|card_security_code|bank_?account$|sort_?code$|national_?id(_?number)?$`,
		`(^|_)(card|cc|credit_?card|account|acct|routing)_?(number|num|no)(_|$)`,
		`(^|_)(passport|social_security|insurance|nhs|ni|tax)_?(number|num|no)(_|$)`,
	)
	// These are secrets as text, though they end like a reference to another row.
	taxID     = lazyregexp.New(`(^|_)tax(payer)?_id$`)
	sessionID = lazyregexp.New(`(^|_)sess(ion)?_?id$`)

	// A column with such a name says something about a secret, and holds none: is_secret, password_changed_at.
	flagName    = lazyregexp.New(`^(is|has|use|uses|needs|must|require|requires)_`)
	aboutSecret = lazyregexp.New(
		`_(at|on|date|time|id|type|count|length)$`,
		`_(expires|expiry|expiration|changed|required|enabled)$`,
	)
)

// purposes are what a key or a digest that lets someone in is named for.
const purposes = `session|auth|login|activation|reset|invite|invitation|confirm(ation)?|verification`

// Words returns a name in lower case, with _ between its words.
func Words(name string) string {
	return strings.ToLower(separator().ReplaceAllString(wordStart().ReplaceAllString(name, "${1}_$2"), "_"))
}

// IsFlagName reports whether the Words of a column's name ask a question, as is_active does.
func IsFlagName(words string) bool { return flagName().MatchString(words) }

// SecretIn returns what a column seems to hold that nodes should not have, or "".
func SecretIn(c schema.Column) Secret {
	name := Words(c.Name)
	if IsFlagName(name) || strings.HasPrefix(strings.ToUpper(c.Type), "BOOL") {
		return ""
	}
	number := c.Affinity == value.Integer || c.Affinity == value.Real
	switch {
	case namesSecret(identifier(), name), strings.HasSuffix(name, "national_id"):
		return Identifier
	case !number && taxID().MatchString(name):
		return Identifier
	case pin().MatchString(name):
		return Credential
	case !number && (sessionID().MatchString(name) || namesSecret(credential(), name)):
		return Credential
	}
	return ""
}

// namesSecret reports whether a name matches a pattern of secrets, and is not merely about one.
func namesSecret(pattern *regexp.Regexp, name string) bool {
	return pattern.MatchString(name) && !aboutSecret().MatchString(name)
}
