import { logIn } from "../api.js";
import { h } from "../dom.js";
import { field, form } from "../parts/forms.js";
import { go } from "../router.js";
import { t } from "../words.js";

export function loginPage() {
  const onSubmit = async ({ token }) => {
    const wrong = new Error(t("That is not an admin token."));
    // Anything else could not be sent in a header.
    if (!/^[ -~]+$/.test(token)) throw wrong;
    await logIn(token).catch((error) => Promise.reject(error.reason === "unauthorized" ? wrong : error));
    go();
  };
  const token = field(t("Admin token"), "token", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    hint: t("Your own token, or SECKILL_ADMIN_TOKEN. After seckill up, it is in the file of secrets that the command names."),
  });
  return h("section.card.login", h("h1", t("Log in")), form({ submit: t("Log in"), onSubmit }, token));
}
