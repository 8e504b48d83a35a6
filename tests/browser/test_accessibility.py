"""The front page has WCAG's text contrast of 4.5:1 in both themes, and plain accessible names."""

import pytest

from tests.support.blocking_stubs import TRIAL_BATCH_SIZE

# Composites each text's colour and its ancestors' backgrounds on a canvas, to apply their alpha.
CONTRAST_JS = """() => {
    const context = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const paint = (fillStyle, globalAlpha) =>
        Object.assign(context, {fillStyle, globalAlpha}).fillRect(0, 0, 1, 1);
    const getLuminance = () => [0.2126, 0.7152, 0.0722].reduce((sum, weight, channel) => {
        const value = context.getImageData(0, 0, 1, 1).data[channel] / 255;
        return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    }, 0.05);
    const hasText = element =>
        [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
    return [...document.querySelectorAll(".stApp *")]
        .filter(element => hasText(element)
            && element.checkVisibility({opacityProperty: true, visibilityProperty: true})
            && !element.closest("[translate=no], [disabled], [data-disabled]"))
        .map(element => {
            const nodes = [];
            for (let node = element; node; node = node.parentElement) nodes.unshift(node);
            const styles = nodes.map(node => getComputedStyle(node));
            paint("white", 1);
            // A slider's value is a child of its handle, but is displayed outside it.
            for (const node of nodes.filter(node => node.offsetWidth !== node.offsetHeight))
                paint(getComputedStyle(node).backgroundColor, 1);
            const background = getLuminance();
            const opacity = styles.reduce((product, style) => product * style.opacity, 1);
            paint(styles.at(-1)[element instanceof SVGElement ? "fill" : "color"], opacity);
            const ratio = getLuminance() / background;
            return [element.textContent, Math.max(ratio, 1 / ratio)];
        });
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_has_sufficient_contrast_and_labels_have_no_markup(open_page, theme):
    page = open_page(theme=theme, n=300, trials=1)
    assert page.get_by_role("spinbutton", name="Seed", exact=True).count() == 1
    assert "**" not in page.locator("body").aria_snapshot()
    ratios = page.evaluate(CONTRAST_JS)
    assert f"Run {TRIAL_BATCH_SIZE} more" in dict(ratios)
    assert [(text, round(ratio, 1)) for text, ratio in ratios if ratio < 4.5] == []
